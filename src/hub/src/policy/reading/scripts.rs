//! Programs whose argument is a small program of its own. Each is let through only in its plainest forms.

use std::sync::LazyLock;

use regex::Regex;

const SQL_FUNCTIONS: &str = "count sum min max avg round now version coalesce lower upper length date_trunc age in and or as from where exists on not select join \
    pg_size_pretty pg_database_size pg_relation_size pg_total_relation_size pg_is_in_recovery current_database";
const CURL_FLAGS: &str = "--silent --show-error --fail --head --include --location --insecure --verbose --compressed --http2 --get";
const CURL_VALUED: &str =
    "-H --header -m --max-time --connect-timeout -w --write-out -A --resolve --retry --cacert";

/// `None` if it is no such program.
pub fn only_reads(program: &str, arguments: &[&str]) -> Option<bool> {
    Some(match program {
        "sed" => sed(arguments),
        "awk" | "gawk" | "mawk" => awk(arguments),
        "curl" => curl(arguments),
        "psql" => client(
            arguments,
            "-c --command",
            "-h -p -U -d -F --host --port --username --dbname",
            "-t -A -x -q -X -At -tA --csv",
        ),
        "mysql" | "mariadb" => client(
            arguments,
            "-e --execute",
            "-h -P -u -D --host --port --user",
            "-N -B -s -t -E -p",
        ),
        "clickhouse-client" => {
            client(arguments, "-q --query", "-h -d -u --host --port --database --user", "")
        }
        "cqlsh" => client(arguments, "-e --execute", "-u -k", ""),
        "mongosh" | "mongo" => mongo(arguments),
        "sqlite3" => {
            matches!(arguments, [file, query] | ["-readonly", file, query] if !file.starts_with('-') && is_query(query))
        }
        _ => return None,
    })
}

fn is_in(words: &str, wanted: &str) -> bool {
    words.split_whitespace().any(|word| word == wanted)
}

/// It prints, drops or replaces lines, with no `w`, `e` or `-i`.
fn sed(arguments: &[&str]) -> bool {
    static SCRIPT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        // A bracket may hold the delimiter, which would move the end of a part.
        let part = r"(?:[^/\\\[\n]|\\.|\[\^?[^/\]\\\[^\n][^/\]\\\[\n]*\])*";
        let address = format!(r"(?:\d+|\$|/{part}/)");
        let command =
            format!(r"(?:{address}(?:,{address})?)?\s*!?(?:[pdq=]|s/{part}/{part}/[gpiI\d]*)");
        Regex::new(&format!(r"^\s*{command}(?:\s*;\s*{command})*\s*$")).ok()
    });
    let mut rest = arguments.iter().skip_while(|word| is_in("-n -E -r -nE -En -e -ne", word));
    rest.next().zip(SCRIPT.as_ref()).is_some_and(|(script, plain)| plain.is_match(script))
        && rest.all(|file| !file.starts_with('-'))
}

/// Output can be sent elsewhere only after a `print`.
fn awk(mut arguments: &[&str]) -> bool {
    loop {
        arguments = match arguments {
            ["-F" | "-v", _, rest @ ..] => rest,
            [separator, rest @ ..] if separator.starts_with("-F") => rest,
            [script, files @ ..] => {
                let printing = script.split_once("print").map_or("", |(_, rest)| rest);
                return !["system", "getline", "@", "\\\n"]
                    .iter()
                    .any(|word| script.contains(word))
                    && !printing.contains(['>', '|'])
                    && !arguments.iter().any(|word| word.starts_with('-'))
                    && !files.iter().any(|file| file.starts_with("/inet"));
            }
            [] => return false,
        }
    }
}

/// A GET or a HEAD, which sends no file and saves none.
fn curl(mut arguments: &[&str]) -> bool {
    loop {
        arguments = match arguments {
            [] => return true,
            ["-o" | "--output", "/dev/null", rest @ ..] | ["-X", "GET" | "HEAD", rest @ ..] => rest,
            [option, value, rest @ ..]
                if is_in(CURL_VALUED, option)
                    && !value.starts_with('@')
                    && !value.contains("%output") =>
            {
                rest
            }
            [flag, rest @ ..] if is_in(CURL_FLAGS, flag) => rest,
            [flags, rest @ ..]
                if flags.strip_prefix('-').is_some_and(|letters| {
                    letters.chars().all(|letter| "sSfIiLkv46".contains(letter))
                }) =>
            {
                rest
            }
            // Without a scheme, curl guesses one from a name such as ftp.example.com.
            [url, rest @ ..]
                if ["http://", "https://", "localhost", "127.0.0.1"]
                    .iter()
                    .any(|start| url.starts_with(start)) =>
            {
                rest
            }
            _ => return false,
        }
    }
}

fn client(mut arguments: &[&str], takes_query: &str, valued: &str, flags: &str) -> bool {
    let mut has_query = false;
    loop {
        arguments = match arguments {
            [] => return has_query,
            [option, query, rest @ ..] if is_in(takes_query, option) && is_query(query) => {
                has_query = true;
                rest
            }
            [option, _, rest @ ..] if is_in(valued, option) => rest,
            [word, rest @ ..] if is_in(flags, word) || !word.starts_with('-') => rest,
            _ => return false,
        }
    }
}

/// One call that looks, with no other call among its arguments.
fn mongo(mut arguments: &[&str]) -> bool {
    static QUERY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let looks = "find|findOne|countDocuments|estimatedDocumentCount|stats|getIndexes|getCollectionNames|serverStatus|status|version|currentOp";
        Regex::new(&format!(r#"^(?:show \w+|(?:db|rs|sh)(?:\.\w+)?\.(?:{looks})\([\w\s{{}}:,"'$-]*\)(?:\.limit\(\d+\))?;?)$"#)).ok()
    });
    let mut has_query = false;
    loop {
        arguments = match arguments {
            [] => return has_query,
            ["--eval", query, rest @ ..]
                if QUERY.as_ref().is_some_and(|plain| plain.is_match(query)) =>
            {
                has_query = true;
                rest
            }
            ["--quiet", rest @ ..] | ["--host" | "--port", _, rest @ ..] => rest,
            // Any other operand could be a file of code.
            [database, rest @ ..]
                if database.starts_with("mongodb") && database.contains("://")
                    || database.chars().all(char::is_alphanumeric) =>
            {
                rest
            }
            _ => return false,
        }
    }
}

/// One statement that looks, and calls no function that could do more.
fn is_query(query: &str) -> bool {
    let query = query.trim().trim_end_matches("\\G").trim_end_matches(';').to_lowercase();
    if is_in(r"\l \l+ \dt \dt+ \du \dn \di \dx \conninfo .tables .schema .indexes", &query) {
        return true;
    }
    let is_part = |char: char| char.is_alphanumeric() || char == '_';
    if let Some((r"\d" | r"\d+" | ".schema", table)) = query.split_once(' ') {
        return table.chars().all(|char| is_part(char) || char == '.');
    }
    let words: Vec<_> =
        query.split(|char| !is_part(char)).filter(|word| !word.is_empty()).collect();
    let mut called = query.split('(').rev().skip(1).map(|before| {
        before
            .trim_end()
            .rsplit(|char| !is_part(char) && !"\"`.".contains(char))
            .next()
            .unwrap_or_default()
    });
    words
        .first()
        .is_some_and(|first| is_in("select show describe desc", first) && query.starts_with(first))
        && !query.contains([';', '\\'])
        && !query.contains("/*")
        && !query.contains("--")
        && !words.iter().any(|word| is_in("into update", word))
        && called.all(|name| name.is_empty() || is_in(SQL_FUNCTIONS, name))
}
