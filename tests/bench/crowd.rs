//! A thousand hosts of both eras on one hub, while a server dies, the config is reloaded and another server hangs.
//!
//! It takes ten minutes, or `STRATUM_BENCH_SECONDS`.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures::future::join_all;
use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use tokio::time::sleep;

use crate::Ratio;
use crate::support::host::new_meta;
use crate::support::upstream::tool;
use crate::support::*;

const HOSTS: usize = 1000;
/// Between one host's calls, on average.
const PAUSE: Duration = Duration::from_secs(2);
/// One host in so many calls the server that dies, and in the last third one in so many the one that hangs.
const SHARE: usize = 5;

struct Visitor<'a> {
    client: reqwest::Client,
    url: &'a str,
    token: &'a str,
    session: Option<String>,
}

impl Visitor<'_> {
    async fn post(&self, mut message: Value) -> reqwest::Response {
        let request = self
            .client
            .post(self.url)
            .bearer_auth(self.token)
            .header("accept", "application/json, text/event-stream");
        message["jsonrpc"] = "2.0".into();
        let request = match (&self.session, message["params"]["name"].as_str().map(String::from)) {
            (Some(session), _) => request.header("mcp-session-id", session),
            (None, Some(name)) => {
                message["params"]["_meta"] = new_meta();
                request
                    .header("mcp-method", "tools/call")
                    .header("mcp-name", name)
                    .header("mcp-protocol-version", "2026-07-28")
            }
            (None, None) => request,
        };
        request.json(&message).send().await.unwrap().error_for_status().unwrap()
    }

    async fn open_session(&mut self) {
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "crowd", "version": "1" } });
        let reply = self.post(json!({ "id": 0, "method": "initialize", "params": hello })).await;
        self.session = Some(reply.headers()["mcp-session-id"].to_str().unwrap().into());
        self.post(json!({ "method": "notifications/initialized" })).await;
    }

    /// Only a server in trouble may fail, and then the host must be told.
    async fn call(&self, server: &str, number: u64) {
        let params = json!({ "name": format!("mcp__{server}__t"), "arguments": { "n": number } });
        let body = self
            .post(json!({ "id": number, "method": "tools/call", "params": params }))
            .await
            .text()
            .await
            .unwrap();
        let replies: Vec<Value> = body
            .lines()
            .flat_map(|line| serde_json::from_str(line.trim_start_matches("data:")))
            .collect();
        let [reply] = &replies[..] else { panic!("not one answer: {body}") };
        let is_right = reply["result"]["content"][0]["text"] == format!("t {{\"n\":{number}}}");
        assert!(
            reply["id"] == number
                && (is_right || server != "well" && reply["result"]["isError"] == true),
            "{reply}"
        );
    }
}

pub fn soak() -> Vec<Ratio> {
    let length = Duration::from_secs(
        std::env::var("STRATUM_BENCH_SECONDS").map_or(600, |text| text.parse().unwrap()),
    );
    let (echo, hung) = (Upstream::echoing(vec![tool("t")]), Upstream::with(vec![tool("t")], drop));
    let mut hanging = hung.entry("hung");
    hanging["toolTimeout"] = 10_000.into();
    let servers = [echo.entry("well"), echo.entry_after("dying", "echo $$ >pid"), hanging];
    let world = World::new().config(json!({ "mcp": { "startup": "eager", "servers": servers } }));
    let tokens = ["a", "b", "c", "d"]
        .map(|name| world.stratum(&["mcp", "token", "add", name]).ok().out.trim().to_owned());
    let (served, began) = (Served::start(&world, &[]), Instant::now());
    world.await_line("pid");
    let third = || (began.elapsed().as_secs_f64() * 3.0 / length.as_secs_f64()) as usize;
    let (times, sizes) = (RefCell::new([const { Vec::new() }; 4]), RefCell::new([0.0_f64; 4]));

    let visit = async |host: usize| {
        let client = served::client();
        let mut visitor = Visitor {
            client,
            url: &served.url,
            token: &tokens[host / 2 % tokens.len()],
            session: None,
        };
        let mut random = fastrand::Rng::with_seed(host as u64);
        if host.is_multiple_of(2) {
            visitor.open_session().await;
        }
        while third() < 3 {
            sleep(PAUSE.mul_f64(2.0 * random.f64())).await;
            let (part, asked) = (third().min(3), Instant::now());
            let server = match host % SHARE {
                0 => "dying",
                1 if part == 2 => "hung",
                _ => "well",
            };
            visitor.call(server, random.u64(1..1 << 50)).await;
            times.borrow_mut()[part].extend((server == "well").then(|| asked.elapsed()));
        }
    };
    let disturb = async {
        for round in (0_u32..).take_while(|_| third() < 3) {
            sleep(length / 60).await;
            let size = &mut sizes.borrow_mut()[third().min(3)];
            *size = size.max(memory(served.child.id(), "VmRSS") as f64 / 1000.0);
            if round.is_multiple_of(2) {
                signal(served.child.id(), Signal::HUP);
            } else if let Ok(group) =
                getpgid(Pid::from_raw(world.read("pid").trim().parse().unwrap()))
            {
                kill_process_group(group, Signal::KILL).unwrap();
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::join!(join_all((0..HOSTS).map(visit)), disturb) });

    let mut numbers = Vec::from_iter(
        echo.received("tools/call").iter().map(|call| call["params"]["arguments"]["n"].as_u64()),
    );
    numbers.sort();
    assert!(numbers.windows(2).all(|pair| pair[0] != pair[1]), "a call was replayed");
    println!(
        "{} calls were answered by a server, which started {} times",
        numbers.len(),
        echo.received("initialize").len()
    );
    let (mut times, sizes) = (times.into_inner(), sizes.into_inner());
    let [base, measured] = [1, 2].map(|part| {
        times[part].sort();
        times[part][times[part].len() * 99 / 100].as_secs_f64() * 1000.0
    });
    vec![
        Ratio {
            what: "p99 of 1,000 hosts, with a server hung / without",
            unit: "ms",
            base,
            measured,
            limit: 2.0,
        },
        Ratio {
            what: "the hub's memory, second third / first",
            unit: "MB",
            base: sizes[0],
            measured: sizes[1],
            limit: 1.1,
        },
    ]
}
