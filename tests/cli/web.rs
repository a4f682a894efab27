//! `web_fetch` and `web_search`, on loopback. The guard's own tables are unit tests.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use crate::support::http::{Request, Step};
use crate::support::*;

fn site(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> (World, String) {
    let origin = http::serve(answer);
    (allowing(&origin), origin)
}

fn allowing(origin: &str) -> World {
    World::new().config(json!({ "tools": { "webFetch": { "allowHosts": [origin.trim_start_matches("http://")] } } }))
}

fn fetch(world: &World, url: &str) -> Result<String, String> {
    Host::start(world, &[]).call("web_fetch", json!({ "url": url }))
}

fn html(body: impl ToString) -> Reply {
    Reply::text(200, body).header("content-type", "text/html")
}

#[test]
fn a_page_becomes_its_readable_part_and_data_stays_as_it_is() {
    let prose =
        "<p>A sentence that is long enough, with commas, to count as prose in an article.</p>"
            .repeat(12);
    let page = format!(
        "<title>Guide</title><nav><a href=/x>Menu</a></nav><script>track()</script><article><h2>Install</h2>{prose}\
         <pre><code>make all</code></pre><p>See <a href='../more'>the rest</a>.</p></article><footer>Cookies</footer>"
    );
    let (world, origin) = site(move |request| match &*request.path {
        "/data" => {
            Reply::text(200, "{ \"a\":  \"<b>\" }").header("content-type", "application/json")
        }
        "/short" => html("<p>Just this.</p>"),
        "/image" => Reply::text(200, "x").header("content-type", "image/png"),
        "/gone" => Reply::text(404, "no such page"),
        _ => html(&page),
    });
    let text = fetch(&world, &format!("{origin}/a/b/c")).unwrap();
    ["# Guide", "## Install", "```\nmake all\n```", &format!("[the rest]({origin}/a/more)")]
        .iter()
        .for_each(|part| assert_has(&text, part));
    ["Menu", "track", "Cookies"].iter().for_each(|part| assert_lacks(&text, part));
    assert_has(
        Host::start(&world, &[]).call("web_fetch", json!({ "url": origin, "raw": true })).unwrap(),
        "<script>",
    );
    assert_eq!(fetch(&world, &format!("{origin}/data")).unwrap(), "{ \"a\":  \"<b>\" }");
    assert_eq!(fetch(&world, &format!("{origin}/short")).unwrap(), "Just this.");
    assert_has(fetch(&world, &format!("{origin}/image")).unwrap_err(), "not text (image/png)");
    assert_has(fetch(&world, &format!("{origin}/gone")).unwrap_err(), "HTTP 404");
}

#[test]
fn the_declared_charset_is_used() {
    for (header, body) in [
        ("; charset=ISO-8859-1", &b"<p>a\xF1o"[..]),
        ("", b"<meta charset='windows-1252'><p>a\xF1o"),
        ("; charset=utf-8", b"<meta charset=koi8-r><p>a\xC3\xB1o"),
    ] {
        let port = http::listen(move |mut stream| {
            assert!(stream.read(&mut [0; 4096])? > 0);
            write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-type: text/html{header}\r\ncontent-length: {}\r\n\r\n",
                body.len()
            )?;
            stream.write_all(body)
        });
        let origin = format!("http://127.0.0.1:{port}");
        assert_eq!(fetch(&allowing(&origin), &origin).unwrap(), "año");
    }
}

#[test]
fn a_private_address_is_refused_also_behind_a_redirect() {
    let hits = Arc::new(Mutex::new(0));
    let counted = Arc::clone(&hits);
    let inner = http::serve(move |_| {
        *counted.lock().unwrap() += 1;
        html("secret")
    });
    let port = inner.rsplit(':').next().unwrap().to_owned();
    let (world, origin) = site(move |request| {
        Reply::text(302, "")
            .header("location", if request.path == "/file" { "file:///a" } else { &inner })
    });
    for url in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
        .map(|host| format!("http://{host}:{port}/"))
        .iter()
        .chain([&origin])
    {
        assert_has(fetch(&world, url).unwrap_err(), "allowHosts");
    }
    assert_has(fetch(&world, &format!("{origin}/file")).unwrap_err(), "Only http and https");
    assert_eq!(*hits.lock().unwrap(), 0);
}

#[test]
fn size_time_redirects_and_nesting_have_limits() {
    let (world, origin) = site(|request| match &*request.path {
        "/loop" => Reply::text(301, "").header("location", "/loop"),
        "/slow" => html("<p>start").then(Step::Hang),
        "/deep" => html("<div>".repeat(200_000)),
        "/hidden" => html("<div><!-- </div> -->".repeat(2000)),
        _ => Reply::text(200, "word ".repeat(2 << 20)).then(Step::Hang),
    });
    assert!(fetch(&world, &origin).unwrap().ends_with("[cut after 5 MiB]"));
    for (path, why) in [
        ("loop", "more than 10 times"),
        ("deep", "nests too deeply"),
        ("hidden", "nests too deeply"),
    ] {
        assert_has(fetch(&world, &format!("{origin}/{path}")).unwrap_err(), why);
    }
    let world = world.config(json!({ "tools": { "webFetch": { "timeoutMs": 300 } } }));
    assert_has(fetch(&world, &format!("{origin}/slow")).unwrap_err(), "took over 300 ms");
}

#[test]
fn the_proxy_variables_are_honoured() {
    let proxy = http::serve(|request| Reply::text(200, format!("proxied {}", request.path)));
    let (world, origin) = site(|_| Reply::text(200, "direct"));
    let world = world.env("HTTP_PROXY", &proxy);
    assert_eq!(fetch(&world, &origin).unwrap(), format!("proxied {origin}/"));
    assert_has(fetch(&world, &proxy).unwrap_err(), "allowHosts");
    assert_eq!(fetch(&world.env("NO_PROXY", "127.0.0.1"), &origin).unwrap(), "direct");
}

fn search(
    settings: Value,
    answer: impl Fn(Request) -> Reply + Send + Sync + 'static,
) -> Result<String, String> {
    let origin = http::serve(answer);
    let urls = json!({ "duckduckgoUrl": format!("{origin}/ddg"), "tavilyUrl": format!("{origin}/tavily"), "braveUrl": format!("{origin}/brave"), "searxngUrl": origin });
    let world = World::new()
        .config(json!({ "tools": { "webSearch": urls } }))
        .config(json!({ "tools": { "webSearch": settings } }));
    Host::start(&world, &[]).call("web_search", json!({ "query": "a&b é" }))
}

fn service(request: Request) -> Reply {
    let hit = |name: &str| json!({ "title": name, "url": format!("https://example.com/{name}"), "content": "Text", "description": "<strong>A</strong> &amp; B" });
    match (&*request.path, &*request.body) {
        ("/ddg", "q=a%26b+%C3%A9") => html(
            r#"<div class="result result--ad"><a class="result__a" href="https://example.com/ad">Ad</a></div>
            <div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fwww.example.com%2Fshared%2F&amp;rut=1">The <b>duck</b></a>
            <a class="result__snippet">Quack</a></div>"#,
        ),
        ("/tavily", body)
            if body.contains("a&b é") && request.headers["authorization"] == "Bearer tvly-key" =>
        {
            Reply::json(200, json!({ "results": [hit("tavily"), hit("shared")] }))
        }
        ("/brave?q=a%26b+%C3%A9&count=10", _)
            if request.headers["x-subscription-token"] == "brave-key" =>
        {
            Reply::json(200, json!({ "type": "search", "web": { "results": [hit("brave")] } }))
        }
        ("/search?q=a%26b+%C3%A9&format=json", _) => {
            Reply::json(200, json!({ "results": [hit("searxng")] }))
        }
        _ => Reply::text(400, ""),
    }
}

#[test]
fn each_service_is_read_and_meta_merges_them() {
    let keyed =
        |backend| json!({ "backend": backend, "apiKey": "brave-key", "tavilyApiKey": "tvly-key" });
    assert_eq!(
        search(keyed("duckduckgo"), service).unwrap(),
        "1. The duck\nhttps://www.example.com/shared/\nQuack"
    );
    assert_eq!(
        search(keyed("brave"), service).unwrap(),
        "1. brave\nhttps://example.com/brave\nA & B"
    );
    let merged = search(keyed("meta"), service).unwrap();
    assert_eq!(
        Vec::from_iter(merged.lines().step_by(3)),
        ["1. shared", "2. tavily", "3. brave", "4. searxng"]
    );
    assert_has(
        search(json!({ "backend": "tavily" }), service).unwrap_err(),
        "tavilyApiKey is not set",
    );
    let partly = search(json!({}), |request| {
        if request.path == "/ddg" { Reply::text(202, "") } else { service(request) }
    })
    .unwrap();
    assert!(partly.starts_with("1. searxng") && partly.contains("[DuckDuckGo failed"), "{partly}");
}

#[test]
fn a_block_is_never_no_results() {
    for (backend, reply, expected) in [
        ("duckduckgo", Reply::text(202, ""), Err("rate-limited")),
        ("duckduckgo", html("<div class=anomaly-modal>Select the ducks</div>"), Err("blocking")),
        ("duckduckgo", html("<div class=no-results>No results.</div>"), Ok("No results.")),
        ("brave", Reply::text(429, ""), Err("rate-limited")),
        ("brave", Reply::json(200, json!({ "type": "search" })), Ok("No results.")),
        ("tavily", Reply::text(432, ""), Err("usage limit")),
        ("tavily", Reply::text(401, ""), Err("API key")),
        ("searxng", Reply::text(403, ""), Err("search.formats")),
        (
            "searxng",
            Reply::json(200, json!({ "results": [], "unresponsive_engines": [["e", "CAPTCHA"]] })),
            Err("CAPTCHA"),
        ),
        ("meta", html("<p>Checking your browser"), Err("blocking")),
    ] {
        match (
            search(json!({ "backend": backend, "apiKey": "key" }), move |_| reply.clone()),
            expected,
        ) {
            (Ok(text), Ok(words)) | (Err(text), Err(words)) => assert_has(text, words),
            (result, _) => panic!("{backend}: {result:?}"),
        }
    }
}

#[test]
fn tags_that_only_look_closed_count_as_depth() {
    let site = http::serve(|_| {
        Reply::text(200, "<div/>".repeat(600_000)).header("content-type", "text/html")
    });
    let world = World::new().config(
        json!({ "tools": { "webFetch": { "allowHosts": [site.trim_start_matches("http://")] } } }),
    );
    assert_has(
        Host::start(&world, &[]).call("web_fetch", json!({ "url": site })).unwrap_err(),
        "nests too deeply",
    );
}
