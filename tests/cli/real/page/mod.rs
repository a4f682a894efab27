//! The page in Chromium. Each test plays the scenario of that name in `scenarios.mjs`.

use crate::external::questions::new_asker;
use crate::external::with_servers;
use crate::images::{png, seeing, widths};
use crate::support::http::Step;
use crate::support::model::{delegate, exec, mark, present, refuse, tool_names};
use crate::support::sshd::{Sshd, openssh};
use crate::support::*;

const SCENARIOS: &str = "tests/cli/real/page/scenarios.mjs";
const UNTIL_GO: &str = "until [ -e go ]; do sleep .02; done";

fn play(world: &World, scenario: &str) -> Ran {
    play_with(world, scenario, &[])
}

fn play_with(world: &World, scenario: &str, flags: &[&str]) -> Ran {
    let web = Web::start(world, &[&["--no-open"], flags].concat());
    Ran::of(web::browser(world, SCENARIOS, scenario, &web.link).spawn().unwrap()).ok()
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content }))
}

#[test]
#[ignore = "needs Chromium"]
fn a_turn_is_shown_and_can_be_undone() {
    let edit =
        json!({ "path": "fields.py", "old_string": "line[:-1]", "new_string": "line.rstrip()" });
    let model = Model::script([
        call("read_file", json!({ "path": "fields.py" })),
        call("edit_file", edit),
        exec("wc -l fields.py"),
        say(
            "The slice cut the **last character** even when the line had no newline.\n\n- `a,b` now gives two fields\n- a line end is still dropped",
        ),
    ]);
    let world = World::with(&model);
    let source = "def split_fields(line):\n    return line[:-1].split(\",\")\n";
    play(world.write("fields.py", source), "turn");
    assert_eq!(world.read("fields.py"), source);
    assert_has(world.stratum(&["sessions", "list"]).ok().out, "Last field");
}

#[test]
#[ignore = "needs Chromium"]
fn a_question_outlives_a_reload_and_two_tabs_stay_in_step() {
    let model = Model::script([exec("rm old # \u{202e}"), exec(UNTIL_GO), say("All over.")]);
    let world = World::with(&model);
    play(world.write("old", ""), "tabs");
    assert!(!world.has("old"));
    assert_has(model.bodies().concat(), "and be brief");
}

#[test]
#[ignore = "needs Chromium"]
fn a_models_markup_stays_text_and_the_token_stays_secret() {
    let reply = "<img src=/leak onerror=alert(1)> <script>alert(2)</script>\n\n[run](javascript:alert(3)) ![pixel](http://127.0.0.1/leak) END";
    let model = Model::script([say(reply)]);
    let world = World::with(&model);
    let token = play(&world, "markup").out;
    assert_lacks(model.bodies().concat(), token.trim());
}

#[test]
#[ignore = "needs Chromium"]
fn a_project_is_trusted_first_and_a_failure_says_why() {
    let model = Model::script([refuse(401, "bad key")]);
    let world = World::with(&model);
    world.write(
        ".stratumrc.json",
        json!({ "mcp": { "servers": [{ "name": "x", "command": "true" }] } }).to_string(),
    );
    play(&world, "trust");
    world.stratum(&["mcp", "list"]).ok();
}

#[test]
#[ignore = "needs Chromium"]
fn an_image_is_dropped_and_a_form_is_filled() {
    let model = Model::script([call("mcp__shop__order", json!({})), say("Ordered.")]);
    let server = new_asker();
    let world = with_servers(seeing(World::with(&model)), &[server.entry("shop")]);
    play(world.write("a.png", png(3)), "form");
    assert_eq!(widths(&model.last()), [3]);
    assert_has(&model.said_by("tool")[0], r#"{"count":2,"size":"large","wrap":true}"#);
}

#[test]
#[ignore = "needs Chromium"]
fn a_terminals_session_is_found_stopped_and_deleted() {
    let model = Model::script([say("From the terminal."), exec("sleep 600")]).allowing_new_prefix();
    let world = World::with(&model);
    world.run("about bananas").ok();
    play(&world, "terminal");
    assert_eq!(world.stratum(&["sessions", "list", "--json"]).ok().json(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn changes_are_reviewed_undone_and_rewound() {
    let model = Model::script([
        write("one.py", "limit = 20\nprint(limit)\n"),
        say("Wrote one."),
        write("two é.txt", "2\n"),
        say("Wrote two."),
    ]);
    let world = World::with(&model);
    play(world.write("one.py", "limit = 10\nprint(limit)\n"), "changes");
    assert_eq!(
        (world.read("one.py").as_str(), world.has("two é.txt")),
        ("limit = 20\nprint(limit)\n", false)
    );
}

#[test]
#[ignore = "needs Chromium and OpenSSH"]
fn servers_hosts_jobs_and_decisions_show_their_state() {
    let sshd = Sshd::start();
    let model = Model::script([
        call("exec", json!({ "command": "sleep 600", "background": true })),
        say("Serving."),
    ])
    .allowing_new_prefix();
    let world = World::with(&model).config(json!({
        "mcp": { "servers": [{ "name": "broken", "command": "false" }] },
        "ssh": { "hosts": { "web": sshd.entry(json!({})) } },
    }));
    play(world.decisions(&[("Use Postgres", "It has the types that we need.")]), "surroundings");
    assert_eq!((sshd.logins(), world.read(world::DECISIONS).contains("Postgres")), (1, false));
}

#[test]
#[ignore = "needs Chromium"]
fn a_plan_is_reviewed_from_the_keyboard_and_its_subagent_is_a_tree() {
    let mut parent = [
        present(&["sort", "prune"]),
        present(&["look"]),
        delegate(&[("general", "look around")]),
        mark(1, "done"),
        say("Tidy now."),
    ]
    .into_iter();
    let mut child =
        [call("glob", json!({ "pattern": "*.txt" })), exec(UNTIL_GO), say("Nothing odd.")]
            .into_iter();
    let model = Model::with(move |request| {
        let is_child = model::contents(request, "system")[0].contains("You are a subagent");
        if is_child { child.next() } else { parent.next() }.unwrap()
    });
    let world = World::with(&model);
    play(world.write("my notes.txt", "water the plants"), "keyboard");
    assert_has(&model.bodies()[0], "water the plants");
    assert_has(&model.bodies()[1], "only one step");
}

#[test]
#[ignore = "needs Chromium"]
fn a_first_run_sets_a_provider_up_and_a_conversation_has_no_shell() {
    let refusal = refuse(401, "no such key: a-wrong-key-0123456789");
    let model = Model::script([
        refusal,
        say("Hello."),
        write("poem.txt", "Roses.\n"),
        say("Here it is."),
        say("Again."),
    ]);
    let model = model.listing(&["small", "large"]).allowing_new_prefix();
    let world =
        World::new().env("MODEL_URL", &model.url).env("DESK_KEY", "the-right-key-0123456789");
    play_with(&world, "setup", &["-C", "~"]);
    assert_has(world.read_state(".stratumrc.json"), "${DESK_KEY}");
    let folders: Vec<_> =
        world.path("../home/stratum-conversations").read_dir().unwrap().flatten().collect();
    assert!(folders.len() == 1 && folders[0].path().join("poem.txt").exists(), "{folders:?}");
    let id = world.stratum(&["sessions", "list", "--json"]).ok().json()[0]["id"].clone();
    world.stratum(&["run", "--resume", id.as_str().unwrap(), "more"]).answers("Again.");
    for request in &model.requests()[2..] {
        let tools = tool_names(request);
        assert!(
            request["model"] == "large"
                && tools.contains(&"write_file")
                && !tools.contains(&"exec"),
            "{request}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_local_server_is_found_and_becomes_the_default() {
    let (first, other) = (
        Model::script([]),
        Model::script([say("Hello."), say("From the other.")]).listing(&["other"]),
    );
    let world = World::with(&first).env("STRATUM_DISCOVER_URLS", &other.url);
    play(&world, "found");
    assert_has(world.read_state(".stratumrc.json"), &first.url);
}

#[test]
#[ignore = "needs Chromium"]
fn no_key_reaches_the_page() {
    const KEY: &str = "plain-looking-key-0123456789";
    let model = Model::script([exec("cat source | tee copied.txt"), say("Copied.")]);
    let world = World::with(&model).provider(json!({ "apiKey": KEY }));
    world.write("source", format!("it is {KEY}\n")).decisions(&[("The key", KEY)]);
    let frames = play(&world, "secrets").out;
    assert_has(&frames, "+it is ");
    assert_lacks(frames, KEY);
}

#[test]
#[ignore = "needs Chromium"]
fn a_lost_socket_loses_nothing() {
    let model =
        Model::script([exec(&format!("echo first; {UNTIL_GO}")), exec("rm old"), say("Counted.")]);
    let world = World::with(&model);
    play(world.write("old", ""), "lost");
    assert!(!world.has("old"));
}

#[test]
#[ignore = "needs Chromium"]
fn several_sessions_work_at_once() {
    let model = Model::by_task([
        ("slow one", vec![exec(UNTIL_GO), say("Slow is done.")]),
        ("risky one", vec![exec("rm old"), say("Left alone.")]),
    ]);
    let world = World::with(&model);
    play(world.write("old", ""), "several");
    assert!(world.has("old"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_session_that_a_terminal_holds_can_be_read_and_reading_one_does_not_keep_it() {
    let model = Model::by_task([
        ("about bananas", vec![say("From the terminal."), say("More.")]),
        ("still running", vec![exec(UNTIL_GO), say("Ran to its end.")]),
    ]);
    let world = World::with(&model);
    world.run("about bananas").ok();
    let script = format!("{} run 'still running'; touch over", world::BINARY);
    let _terminal = Server::start(world.program("sh").args(["-c", &script]));
    eventually("its request", || model.count() == 2);
    play(&world, "held");
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_session_shows_its_end_and_holds_still_while_it_is_read() {
    let world = World::new();
    let go = world.path("go");
    let wait = Step::Run(std::sync::Arc::new(move || eventually("go", || go.exists())));
    let rest = "\n\n## Result\n\n```python\ndef total(rows):\n    return sum(row[1] for row in rows)  # in cents\n```\n\n| File | Lines |\n|---|---|\n| `a.py` | 12 |\n\nThe end.";
    let reply = model::stream([delta(json!({ "content": "The start." }))]).then(wait);
    let model =
        Model::script(
            [reply.then(Step::Send(delta(json!({ "content": rest })) + &finish("stop")))],
        );
    let world = world.provider(model.settings());
    world.long_session(200);
    play(&world, "long");
}

#[test]
#[ignore = "needs Chromium and OpenSSH"]
fn it_works_through_an_ssh_tunnel_on_another_port() {
    let (sshd, model) = (Sshd::start(), Model::script([say("Through the tunnel.")]));
    let world = World::with(&model);
    let (web, near) = (Web::start(&world, &["--no-open"]), http::free_port());
    let options = format!(
        "-N -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p {} -L 127.0.0.1:{near}:{} tester@127.0.0.1",
        sshd.port,
        web.host()
    );
    let _tunnel =
        Server::start(openssh("bin/ssh").arg("-i").arg(sshd.file("id")).args(options.split(' ')));
    eventually("the tunnel", || std::net::TcpStream::connect(("127.0.0.1", near)).is_ok());
    let link = web.link.replace(web.host(), &format!("localhost:{near}"));
    Ran::of(web::browser(&world, SCENARIOS, "hello", &link).spawn().unwrap()).ok();
}

#[test]
#[ignore = "waits for half a minute"]
fn a_tab_that_stops_reading_is_dropped() {
    let world = World::new();
    let web = Web::start(&world, &["--no-open"]);
    let token = web.trade(&web.link).unwrap();
    let connect = || web.upgrade(&web.own_headers(), &token);
    let mut tabs: Vec<_> = (0..32).map(|_| connect().1).collect();
    // Each reply repeats the id, and together they fill the socket's buffers.
    let request = json!({ "jsonrpc": "2.0", "id": "x".repeat(1 << 20), "method": "initialize", "params": { "protocolVersion": 1 } }).to_string();
    let frame =
        [&[0x81, 0xff][..], &(request.len() as u64).to_be_bytes(), &[0; 4], request.as_bytes()]
            .concat();
    std::io::Write::write_all(&mut tabs[0], &frame.repeat(16)).unwrap();
    assert_eq!(connect().0, "503");
    eventually("its place to be free", || connect().0 == "101");
}
