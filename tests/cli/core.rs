//! One process with several sessions, through the handles that a front end has.

use stratum_core::{Handle, Options, Runtime, Subscription};
use stratum_hub::bus::{Authority, Consent, Scope};
use stratum_hub::config::{Config, Places};
use stratum_protocol::{
    self as protocol, Answer, Event, ModelChoice, Op, Opening, Outcome, QuestionId, Stop, Update,
};

use crate::support::model::exec;
use crate::support::*;

fn start(world: &World) -> Runtime {
    let places = Places::new(&world.state(""), world.path("").canonicalize().unwrap());
    Runtime::start(Config::load(places).unwrap(), Scope::default()).unwrap()
}

fn options(world: &World, folder: &str) -> Options {
    Options {
        cwd: world.path(folder).canonicalize().unwrap(),
        save: true,
        can_confirm: true,
        ..Options::default()
    }
}

/// All goes through JSON, as it would to another process.
fn send(handle: &Handle, op: Op) {
    handle.send(serde_json::from_value(json!(op)).unwrap());
}

async fn next<T>(subscription: &mut Subscription, wanted: impl Fn(Event) -> Option<T>) -> T {
    loop {
        let update =
            tokio::time::timeout(PATIENCE, subscription.updates.recv()).await.unwrap().unwrap();
        let Update { session, event, .. } = serde_json::from_value(json!(update)).unwrap();
        assert_eq!(*session, subscription.snapshot.id);
        if let Some(found) = wanted(event) {
            return found;
        }
    }
}

async fn question(subscription: &mut Subscription) -> QuestionId {
    next(subscription, |event| if let Event::Question { id, .. } = event { Some(id) } else { None })
        .await
}

async fn result(subscription: &mut Subscription) -> Outcome {
    next(
        subscription,
        |event| if let Event::Result(outcome) = event { Some(outcome) } else { None },
    )
    .await
}

fn answer(question: QuestionId, answer: Answer) -> Op {
    Op::Answer { question, reply: protocol::Reply::Confirm(answer) }
}

#[tokio::test]
async fn sessions_in_two_projects_each_have_their_own_model_authority_and_trust() {
    let model = Model::by_task([
        ("here", vec![exec("rm a"), say("one")]),
        ("there", vec![exec("rm a"), say("two")]),
    ]);
    let world = World::with(&model);
    world
        .write("a", "")
        .write("../elsewhere/a", "")
        .write("../tmp/.stratumrc.json", r#"{"tools": {"confirmDestructive": false}}"#);
    let runtime = start(&world);
    assert_has(
        format!("{:#}", runtime.open(options(&world, "../tmp")).await.err().unwrap()),
        "trust",
    );

    let here = runtime.open(options(&world, "")).await.unwrap();
    let other_model = ModelChoice { model: Some("other".into()), ..ModelChoice::default() };
    let there = Options {
        authority: Authority::new(Consent::Allow, false),
        model: other_model,
        ..options(&world, "../elsewhere")
    };
    let there = runtime.open(there).await.unwrap();
    let mut waiting = here.subscribe().await.unwrap();
    send(&here, Op::line("here"));
    question(&mut waiting).await;

    send(&there, Op::line("there"));
    assert_eq!(result(&mut there.subscribe().await.unwrap()).await.text, "two");
    assert!(world.has("a") && !world.has("../elsewhere/a"));
    assert_eq!(
        [&model.last_of("here")["model"], &model.last_of("there")["model"]],
        ["tiny", "other"]
    );
    runtime.close().await;
    assert_eq!(result(&mut waiting).await.stop_reason, Stop::Cancelled);
}

#[tokio::test]
async fn a_turn_outlives_its_subscriber_and_a_late_yes_approves_nothing_else() {
    let model = Model::script([exec("rm a"), exec("rm b"), say("ok")]);
    let world = World::with(&model);
    world.write("a", "").write("b", "");
    let runtime = start(&world);
    let handle = runtime.open(options(&world, "")).await.unwrap();
    let mut early = handle.subscribe().await.unwrap();
    send(&handle, Op::line("go"));
    let first = question(&mut early).await;
    let opening = Opening::Resume(early.snapshot.id.clone());
    drop((early, handle));

    let handle = runtime.open(Options { opening, ..options(&world, "") }).await.unwrap();
    let mut late = handle.subscribe().await.unwrap();
    assert_eq!((late.snapshot.transcript.len(), question(&mut late).await), (2, first));
    send(&handle, answer(first, Answer::Yes));
    let second = question(&mut late).await;
    send(&handle, answer(first, Answer::Yes));
    send(&handle, answer(second, Answer::No { comment: None }));
    assert_eq!(result(&mut late).await.files_changed.files, ["a"]);
    assert!(world.has("b"));
    runtime.close().await;
}

#[tokio::test]
async fn one_sessions_reload_reaches_the_others_of_its_project() {
    let model = Model::script([exec("touch made"), say("ok")]);
    let world = World::with(&model);
    let runtime = start(&world);
    let reloading = runtime.open(options(&world, "")).await.unwrap();
    let other = runtime.open(options(&world, "")).await.unwrap();
    let _world = world.config(json!({ "tools": { "permissions": { "deny": ["exec"] } } }));
    send(&reloading, Op::line("/mcp reload"));
    next(&mut reloading.subscribe().await.unwrap(), |event| {
        matches!(event, Event::Note { .. }).then_some(())
    })
    .await;
    send(&other, Op::line("go"));
    assert_eq!(result(&mut other.subscribe().await.unwrap()).await.text, "ok");
    assert_has(&model.said_by("tool")[0], "Denied");
    runtime.close().await;
}

#[test]
fn the_loop_depends_on_no_server_and_the_core_on_no_terminal() {
    let manifest =
        |name: &str| std::fs::read_to_string(checkout(&format!("src/{name}/Cargo.toml"))).unwrap();
    for server in std::fs::read_dir(checkout("mcp-servers"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .filter(|name| name != "kit")
    {
        assert_lacks(manifest("agent"), &format!("stratum-{}", server.display()));
    }
    for library in ["clap", "crossterm", "ratatui"] {
        assert_lacks(["agent", "core", "hub", "protocol"].map(manifest).concat(), library);
    }
}
