//! Turns HTML into the markdown of its readable part.

use anyhow::{Context, Result, ensure};
use dom_query::Document;
use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;
use html5ever::ParseOpts;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::TreeBuilderOpts;
use url::Url;

/// What browsers allow. The libraries recurse, and their time grows with the square of it.
const MAX_DEPTH: usize = 512;
const STACK_BYTES: usize = 64 << 20;
const UNREADABLE: [&str; 8] =
    ["head", "script", "style", "noscript", "template", "svg", "img", "nav"];
const PIECE_BYTES: usize = 4096;
/// The sum of the depths of all nodes, which the time of a conversion follows. It cannot be stopped once it has begun.
const MAX_WORK: usize = 4_000_000;
const TOO_DEEP: &str = "The page nests too deeply to convert. Fetch it with raw.";

pub async fn readable(html: String, url: Url) -> Result<String> {
    let (sender, converted) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || sender.send(convert(&html, &url)))?;
    converted.await.ok().context("The page could not be converted. Fetch it with raw.")?
}

/// Parsing a deep page is already slow, so the depth is checked along the way.
pub fn parse(mut html: &str) -> Result<Document> {
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let mut parser = html5ever::parse_document(
        Document::default(),
        ParseOpts { tree_builder, ..ParseOpts::default() },
    );
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
        // What is being parsed hangs from the last child at each level.
        let root = parser.tokenizer.sink.sink.root();
        ensure!(
            std::iter::successors(Some(root), |node| node.last_child()).nth(MAX_DEPTH).is_none(),
            TOO_DEEP
        );
    }
    let document = parser.finish();
    let mut pending = vec![(document.root(), 0)];
    let mut work = 0;
    while let Some((node, depth)) = pending.pop() {
        work += depth;
        ensure!(depth <= MAX_DEPTH, TOO_DEEP);
        ensure!(work <= MAX_WORK, "The page has too many elements to convert. Fetch it with raw.");
        pending.extend(node.children_it(false).map(|child| (child, depth + 1)));
    }
    drop(pending);
    Ok(document)
}

fn convert(html: &str, url: &Url) -> Result<String> {
    let converter = HtmlToMarkdown::builder().skip_tags(UNREADABLE.into()).build();
    let Ok(article) = Readability::with_document(parse(html)?, Some(url.as_str()), None)?.parse()
    else {
        return Ok(converter.convert(html)?);
    };
    let (title, content) = (article.title.trim(), converter.convert(&*article.content)?);
    Ok(if title.is_empty() { content } else { format!("# {title}\n\n{content}") })
}
