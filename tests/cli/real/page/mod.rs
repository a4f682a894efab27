//! The page in Chromium. Each test plays the scenario of that name in `scenarios.mjs`.

use crate::external::questions::new_asker;
use crate::external::with_servers;
use crate::images::{png, seeing, widths};
use crate::page::Web;
use crate::support::model::{exec, refuse};
use crate::support::*;

fn play(world: &World, scenario: &str) -> Ran {
    let web = Web::start(world, &["--no-open"]);
    let mut node = world.program(&format!("{}/bin/node", part("MCP")));
    node.env("NODE_PATH", format!("{}/node_modules", part("BROWSER_TOOLS")))
        .env("CHROMIUM", format!("{}/chromium", part("CHROMIUM")))
        .envs(std::env::var("STRATUM_TEST_PICTURES").map(|folder| ("PICTURES", folder)))
        .args([&checkout("tests/cli/real/page/scenarios.mjs"), scenario, &web.link]);
    Ran::of(node.spawn().unwrap()).ok()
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
    let wait = exec("until [ -e go ]; do sleep .02; done");
    let model = Model::script([exec("rm old # \u{202e}"), wait, say("All over.")]);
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
