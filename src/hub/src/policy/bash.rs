//! Parses a shell script into the simple commands that it can run.

use std::collections::HashSet;

use tree_sitter::{Node, Parser};

pub const MAX_SCRIPT_BYTES: usize = 256 << 10;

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
    /// The grammar's name for each construct in it.
    pub constructs: HashSet<String>,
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
    let tree = parser.parse(&source, None).filter(|tree| !tree.root_node().has_error())?;
    let mut script = Script::default();
    let mut pending = vec![(tree.root_node(), false)];
    while let Some((node, piped)) = pending.pop() {
        script.constructs.insert(node.kind().into());
        match node.kind() {
            "command" => script.commands.push(Command { words: words(node, &source), piped }),
            "file_redirect" if copies_descriptor(text(node, &source)) => {}
            "file_redirect" if text(node, &source).contains('>') => {
                script.outputs.extend(
                    node.child_by_field_name("destination").map(|target| word(target, &source)),
                );
            }
            // The grammar sees `$(...)` in a here-document, and misses backticks.
            "heredoc_redirect" if expands_backticks(node, &source) => return None,
            _ => {}
        }
        let after_pipe = |child: &Node| {
            child.prev_sibling().is_some_and(|before| matches!(before.kind(), "|" | "|&"))
        };
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        pending
            .extend(children.into_iter().rev().map(|child| (child, piped || after_pipe(&child))));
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

fn words(command: Node, source: &str) -> Vec<Word> {
    let mut nodes: Vec<_> = command
        .child_by_field_name("name")
        .and_then(|name| name.named_child(0))
        .into_iter()
        .collect();
    nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
    // The grammar gives words after a redirection to the redirection: `git >log reset --hard`.
    if let Some(statement) =
        command.parent().filter(|parent| parent.kind() == "redirected_statement")
    {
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
