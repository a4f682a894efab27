//! A session's call on HTTP begins outside rmcp, and must end the same whichever way it goes on.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use crate::support::upstream::tool;
use crate::support::*;

fn serve(upstream: &Upstream) -> (World, Served) {
    let world = World::new().config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
    let served = Served::start(&world, &["--no-auth", "--no-prefix"]);
    served.new_host().tool_names();
    (world, served)
}

#[test]
fn a_call_runs_once_and_loses_no_progress_however_long_it_takes() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        let params = &call.request["params"];
        let number = params["arguments"]["n"].as_u64().unwrap();
        if number % 2 == 1 {
            let progress =
                json!({ "progressToken": params["_meta"]["progressToken"], "progress": 1 });
            call.send(json!({ "method": "notifications/progress", "params": progress }));
        }
        // The last calls end around the time that they are handed to rmcp.
        std::thread::sleep(Duration::from_millis(if number < 60 { 0 } else { 130 + number }));
        call.text(number);
    });
    let (world, served) = serve(&upstream);
    let mut host = served.old_host();
    for number in 0..80 {
        let (progress, reply) = host.call("t", json!({ "n": number }));
        assert_eq!(progress.len(), number % 2);
        assert_eq!(
            reply["result"],
            json!({ "content": [{ "type": "text", "text": number.to_string() }] })
        );
    }
    assert_eq!(upstream.received("tools/call").len(), 80);
    assert_eq!(world.read_state("logs/hub-audit.jsonl").matches(r#""outcome":"ok""#).count(), 80);
}

#[test]
fn a_request_that_is_refused_has_not_run() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let (_world, served) = serve(&upstream);
    let call =
        json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "t" } });
    for header in [("mcp-protocol-version", "1999-01-01"), ("mcp-session-id", "other")] {
        let mut host = served.old_host();
        host.headers.push((header.0, header.1.into()));
        assert_eq!(host.post(&call).0, 400, "{header:?}");
    }
    let (closed, mut host) = (served.old_host(), served.old_host());
    host.headers = closed.headers.clone();
    assert_eq!(closed.open(reqwest::Method::DELETE).0, 204);
    assert_eq!(host.post(&call).0, 404);
    assert!(upstream.received("tools/call").is_empty());
}

#[test]
fn a_call_can_be_cancelled_as_soon_as_it_has_begun() {
    let (begun, has_begun) = std::sync::mpsc::channel();
    let upstream = Upstream::with(vec![tool("t")], move |_| begun.send(()).unwrap());
    let (_world, served) = serve(&upstream);
    let (mut caller, mut canceller) = (served.old_host(), served.old_host());
    canceller.headers = caller.headers.clone();
    let call =
        json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "t" } });
    let calling = std::thread::spawn(move || caller.post(&call));
    has_begun.recv().unwrap();
    canceller.post(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } }));
    eventually("the cancellation", || upstream.received("notifications/cancelled").len() == 1);
    assert_eq!(calling.join().unwrap(), (200, vec![]));
}

#[test]
fn a_client_that_hangs_up_has_not_cancelled() {
    let (begun, has_begun) = std::sync::mpsc::channel();
    let upstream = Upstream::with(vec![tool("t")], move |call| begun.send(call).unwrap());
    let (world, served) = serve(&upstream);
    let address = served.url.split('/').nth(2).unwrap();
    let body =
        json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "t" } })
            .to_string();
    let headers: String = served
        .old_host()
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\n{headers}accept: application/json, text/event-stream\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut socket = TcpStream::connect(address).unwrap();
    socket.write_all((head + &body).as_bytes()).unwrap();
    let call = has_begun.recv().unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    // The hub has noticed once it closes its side.
    socket.read_to_end(&mut Vec::new()).unwrap();
    call.text("done");
    eventually("the audit line", || {
        world.state("logs/hub-audit.jsonl").metadata().is_ok_and(|log| log.len() > 0)
    });
    assert_has(world.read_state("logs/hub-audit.jsonl"), r#""outcome":"ok""#);
    assert!(upstream.received("notifications/cancelled").is_empty());
}
