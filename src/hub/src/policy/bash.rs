//! Parses a shell script into the simple commands that it can run.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

pub const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// Of substitutions. The word around one holds its text too, so the cost grows with the square of it.
const MAX_SUBSTITUTIONS: usize = 32;
/// The parser's recovery from errors is not linear.
const PARSE_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Word {
    /// With quotes and escapes removed.
    pub text: String,
    /// False if the shell would expand it into something that cannot be known here.
    pub literal: bool,
    /// It has a wildcard or a brace outside quotes.
    pub is_pattern: bool,
}

#[derive(Debug)]
pub struct Command {
    pub words: Vec<Word>,
    /// Its input is another command's output.
    pub piped: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    /// Those in substitutions, functions and loops too.
    pub commands: Vec<Command>,
    /// The targets of `>` and `>>`.
    pub outputs: Vec<Word>,
    /// The targets of `>` alone.
    pub emptied: Vec<Word>,
    /// It has a `&` that ends a command.
    pub detaches: bool,
    /// The sources of `<`.
    pub inputs: Vec<Word>,
    /// The grammar's name for each construct in it.
    pub constructs: HashSet<String>,
}

/// A node, with what is known of the nodes around it. Asking the tree for those costs its depth each time.
struct Visit<'a> {
    node: Node<'a>,
    parent: Option<Node<'a>>,
    piped: bool,
    substitutions: usize,
}

pub fn parse(source: &str) -> Option<Script> {
    // The shell joins continued lines first, even in the middle of a word, though not in a comment.
    let joined = |line: &str| match line.strip_suffix("\\\n") {
        Some(start) if !line.contains('#') => start.to_owned(),
        _ => line.into(),
    };
    let source: String = source.replace("\\\\", "\\_").split_inclusive('\n').map(joined).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let started = Instant::now();
    let mut give_up = |_: &ParseState| {
        if started.elapsed() > PARSE_TIME {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(
        &mut read,
        None,
        Some(ParseOptions::new().progress_callback(&mut give_up)),
    );
    let tree = tree.filter(|tree| !tree.root_node().has_error())?;
    let mut script = Script::default();
    let mut pending =
        vec![Visit { node: tree.root_node(), parent: None, piped: false, substitutions: 0 }];
    while let Some(Visit { node, parent, piped, substitutions }) = pending.pop() {
        let substitutions = substitutions + usize::from(node.kind().ends_with("_substitution"));
        if substitutions > MAX_SUBSTITUTIONS {
            return None;
        }
        script.constructs.insert(node.kind().into());
        match node.kind() {
            "command" => {
                script.commands.push(Command { words: words(node, parent, &source), piped })
            }
            "file_redirect" if copies_descriptor(text(node, &source)) => {}
            "file_redirect" if text(node, &source).contains('>') => {
                let target =
                    node.child_by_field_name("destination").map(|target| word(target, &source));
                script
                    .emptied
                    .extend(target.clone().filter(|_| !text(node, &source).contains(">>")));
                script.outputs.extend(target);
            }
            "file_redirect" => script.inputs.extend(
                node.child_by_field_name("destination")
                    .map(|source_file| word(source_file, &source)),
            ),
            // The grammar sees `$(...)` in a here-document, and misses backticks.
            "heredoc_redirect" if expands_backticks(node, &source) => return None,
            _ => {}
        }
        let mut after_pipe = false;
        let mut children = Vec::new();
        for child in node.children(&mut node.walk()) {
            if child.is_named() {
                children.push(Visit {
                    node: child,
                    parent: Some(node),
                    piped: piped || after_pipe,
                    substitutions,
                });
            }
            script.detaches |= child.kind() == "&" && node.kind() != "binary_expression";
            after_pipe = matches!(child.kind(), "|" | "|&");
        }
        pending.extend(children.into_iter().rev());
    }
    Some(script)
}

/// As `2>&1` does.
fn copies_descriptor(redirect: &str) -> bool {
    redirect.trim_matches(|char: char| char.is_ascii_digit()) == ">&"
}

fn expands_backticks(heredoc: Node, source: &str) -> bool {
    let parts: Vec<_> = heredoc.named_children(&mut heredoc.walk()).collect();
    let part =
        |kind| parts.iter().find(|part| part.kind() == kind).map_or("", |part| text(*part, source));
    !part("heredoc_start").contains(['\'', '"', '\\'])
        && part("heredoc_body").replace("\\`", "").contains('`')
}

fn words<'a>(command: Node<'a>, parent: Option<Node<'a>>, source: &str) -> Vec<Word> {
    let mut nodes: Vec<_> = command
        .child_by_field_name("name")
        .and_then(|name| name.named_child(0))
        .into_iter()
        .collect();
    nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
    // The grammar gives words after a redirection to the redirection: `git >log reset --hard`.
    if let Some(statement) = parent.filter(|parent| parent.kind() == "redirected_statement") {
        for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
            nodes.extend(
                redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1),
            );
        }
    }
    nodes.into_iter().map(|node| word(node, source)).collect()
}

fn word(node: Node, source: &str) -> Word {
    let written = text(node, source);
    let unquoted = shlex::split(written).and_then(|words| <[String; 1]>::try_from(words).ok());
    Word {
        literal: is_literal(node) && unquoted.is_some(),
        is_pattern: is_pattern(node, source),
        text: unquoted.map_or(written.into(), |[text]| text),
    }
}

fn is_literal(node: Node) -> bool {
    match node.kind() {
        "word" | "number" | "raw_string" | "string_content" => true,
        "string" | "concatenation" => node.named_children(&mut node.walk()).all(is_literal),
        _ => false,
    }
}

fn is_pattern(node: Node, source: &str) -> bool {
    match node.kind() {
        "word" => text(node, source).contains(['*', '?', '[', '{']),
        "concatenation" => {
            node.named_children(&mut node.walk()).any(|part| is_pattern(part, source))
        }
        _ => false,
    }
}

fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}
