//! Retries, timeouts and fallback.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use crate::support::http::{self, Step};
use crate::support::model::{exec, refuse, stream};
use crate::support::*;

fn with_spare(world: World, spare: Value) -> World {
    world.config(json!({ "provider": { "providers": { "spare": spare } } }))
}

pub fn nobody() -> Value {
    json!({ "baseUrl": format!("http://127.0.0.1:{}/v1", http::closed_port()), "model": "tiny" })
}

#[test]
fn passing_failures_are_retried_a_bounded_number_of_times() {
    let loading = data("captures/llamacpp-error-loading.http");
    let loading = Reply::text(503, loading.lines().last().unwrap());
    let model = Model::script([
        loading,
        refuse(500, "oops"),
        Reply::text(502, "<html>Bad Gateway</html>"),
        say("ok"),
    ]);
    World::with(&model).run("go").answers("ok").tells("Loading model").tells("Retrying in");

    let model = Model::with(|_| refuse(500, "oops"));
    World::with(&model).run("go").exits(1).tells("HTTP 500: oops");
    assert_eq!(model.count(), 4);
}

#[test]
fn retry_after_is_obeyed_in_seconds_or_as_a_date() {
    let model = Model::script([refuse(429, "slow down").header("retry-after", 1), say("ok")]);
    let started = Instant::now();
    World::with(&model).run("go").answers("ok").tells("Retrying in 1.0s");
    assert!(started.elapsed() >= Duration::from_secs(1));

    let date = jiff::Timestamp::now() + Duration::from_secs(55);
    let model = Model::script([
        refuse(429, "slow down").header("retry-after", date.strftime("%a, %d %b %Y %T GMT"))
    ]);
    let world = World::with(&model);
    let mut child = world.spawn(&["run", "--output-format", "stream-json", "go"]);
    let retry = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok)
        .find(|line| line.contains("\"retry\""))
        .unwrap();
    let wait = serde_json::from_str::<Value>(&retry).unwrap()["waitMs"].as_u64().unwrap();
    assert!((1000..=55_000).contains(&wait), "{wait}");
    signal(child.id(), rustix::process::Signal::INT);
    Ran::of(child).exits(130);
}

#[test]
fn a_wait_past_the_cap_or_a_spent_quota_falls_back_at_once() {
    for refusal in [
        refuse(429, "later").header("retry-after", 86400),
        Reply::json(429, json!({ "error": { "code": "insufficient_quota" } })),
    ] {
        let (model, spare) = (Model::with(move |_| refusal.clone()), Model::script([say("ok")]));
        with_spare(World::with(&model), spare.settings())
            .run("go")
            .answers("ok")
            .tells("Falling back to spare");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn a_fallback_in_mid_turn_repeats_no_call_and_stays() {
    let model = Model::script(
        [exec("echo once >>log")].into_iter().chain(std::iter::repeat_n(refuse(503, "down"), 9)),
    );
    let spare = Model::script([exec("cat log"), say("ok")]);
    let world = with_spare(World::with(&model), spare.settings());
    world.run("go").answers("ok").tells("Falling back to spare");
    assert_eq!((spare.said_by("tool")[1].as_str(), model.count()), ("once", 5));
}

#[test]
fn fallback_can_be_listed_or_turned_off() {
    let (skipped, chosen) = (Model::script([]), Model::script([say("ok")]));
    let world = with_spare(World::new().provider(nobody()), skipped.settings());
    let world = world.config(json!({ "provider": { "fallback": ["chosen"], "providers": { "chosen": chosen.settings() } } }));
    world.run("go").answers("ok");
    world
        .config(json!({ "provider": { "fallback": false } }))
        .run("go")
        .exits(1)
        .tells("Is the server running?");
    assert_eq!((skipped.count(), chosen.count()), (0, 1));
}

#[test]
fn a_private_provider_falls_back_to_a_public_one_only_if_listed() {
    // The proxy takes what is meant for the public address, so nothing leaves loopback.
    let public = Model::script([]).page("http://models.example/v1/chat/completions", say("ok"));
    let world =
        World::new().provider(nobody()).env("HTTP_PROXY", public.url.trim_end_matches("/v1"));
    let world = with_spare(
        world,
        json!({ "baseUrl": "http://models.example/v1", "model": "large", "apiKey": "k" }),
    );
    world.run("go").exits(1).tells("set provider.fallback to [\"spare\"]");
    assert_eq!(public.authorization(), None);
    world.config(json!({ "provider": { "fallback": ["spare"] } })).run("go").answers("ok");
}

#[test]
fn the_preferred_provider_comes_back_once_it_is_healthy() {
    let model = Model::script([refuse(401, "restarting"), say("back")]);
    let spare = Model::script([exec("sleep 1")]);
    let world = with_spare(World::with(&model), spare.settings())
        .config(json!({ "provider": { "healthCheckMs": 10 } }));
    world.run("go").answers("back").tells("main answers again");
}

#[test]
fn connecting_the_first_byte_and_silence_have_limits_of_their_own() {
    let limits = |timeouts| json!({ "timeouts": timeouts });
    let model = Model::script([say("ok").after(Duration::from_millis(1500))]);
    World::with(&model)
        .provider(limits(json!({ "connectMs": 1000, "idleMs": 1000 })))
        .run("go")
        .answers("ok");

    let model = Model::with(|_| say("late").after(PATIENCE));
    World::with(&model)
        .provider(limits(json!({ "headersMs": 50 })))
        .run("go")
        .exits(1)
        .tells("timeouts.headersMs");

    let model = Model::with(|_| stream([delta(json!({ "content": "he" }))]).then(Step::Hang));
    World::with(&model)
        .provider(limits(json!({ "idleMs": 50 })))
        .run("go")
        .exits(1)
        .tells("timeouts.idleMs");

    let never_closed = stream([delta(json!({ "content": "ok" })), finish("stop")]).then(Step::Hang);
    World::with(&Model::script([never_closed])).run("go").answers("ok");
}

#[test]
fn comments_do_not_keep_a_stalled_reply_alive() {
    let pause = || {
        http::Step::Run(std::sync::Arc::new(|| {
            std::thread::sleep(std::time::Duration::from_millis(20))
        }))
    };
    let stalled = (0..9000).fold(model::stream([]), |reply, _| {
        reply.then(http::Step::Send(": ping\n\n".into())).then(pause())
    });
    let model = Model::script([stalled, say("ok")]);
    World::with(&model)
        .provider(json!({ "timeouts": { "idleMs": 1000 } }))
        .run("go")
        .answers("ok")
        .tells("idleMs");
}
