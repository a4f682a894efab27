//! Images, from the user and from tools, on their way to a model and into a session.

use std::io::Cursor;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::*;
use image::{GenericImageView, ImageFormat, RgbImage};

use crate::external::with_servers;
use crate::support::model::{messages, refuse};
use crate::support::upstream::tool;
use crate::support::*;

fn encoded(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::new(width, height).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// The tests tell images apart by their width.
pub fn png(width: u32) -> Vec<u8> {
    encoded(width, 2, ImageFormat::Png)
}

fn sizes(request: &Value) -> Vec<(u32, u32)> {
    let parts =
        messages(request, "user").flat_map(|message| message["content"].as_array()).flatten();
    let size = |url: &str| {
        let (kind, data) = url.split_once(";base64,").unwrap();
        assert!(["data:image/png", "data:image/jpeg"].contains(&kind));
        image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap().dimensions()
    };
    parts.filter_map(|part| part["image_url"]["url"].as_str()).map(size).collect()
}

pub fn widths(request: &Value) -> Vec<u32> {
    sizes(request).into_iter().map(|(width, _)| width).collect()
}

pub fn seeing(world: World) -> World {
    world.provider(json!({ "models": { "tiny": { "vision": true } } }))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({ "path": path }))
}

#[test]
fn a_flag_a_mention_a_file_and_a_server_each_show_the_model_an_image() {
    let upstream = Upstream::with(vec![tool("shoot")], |exchange| {
        let image = json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png(4)) });
        let broken = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA" });
        exchange.reply(json!({ "content": [image, broken, { "type": "text", "text": "taken" }] }))
    });
    let model = Model::script([calls(&[read("c"), ("mcp__eye__shoot", json!({}))]), say("ok")]);
    let world = with_servers(seeing(World::with(&model)), &[upstream.entry("eye")]);
    world
        .write("a.png", png(1))
        .write("b.webp", encoded(2, 2, ImageFormat::WebP))
        .write("c", encoded(3, 2, ImageFormat::Gif));
    world
        .stratum(&["run", "--image", "a.png", "see @b.webp"])
        .answers("ok")
        .tells("an image is left out");
    assert_eq!(widths(&model.last()), [1, 2, 3, 4]);
    assert_has(&model.said_by("tool")[1], "taken\n[image, shown at 4×2]\n[An image is left out");
}

#[test]
fn the_server_says_whether_a_model_sees_and_one_that_does_not_gets_a_note() {
    let listed = |entry: Value| ("/v1/models", json!({ "data": [entry] }));
    let ollama = listed(json!({ "id": "tiny", "owned_by": "library" }));
    for (pages, sees) in [
        (vec![], false),
        (vec![("/props", json!({ "modalities": { "vision": false } }))], false),
        (vec![("/props", json!({ "modalities": { "vision": true } }))], true),
        (vec![ollama.clone(), ("/api/show", json!({ "capabilities": ["tools"] }))], false),
        (vec![ollama, ("/api/show", json!({ "capabilities": ["vision"] }))], true),
        (
            vec![listed(
                json!({ "id": "tiny", "architecture": { "input_modalities": ["image"] } }),
            )],
            true,
        ),
    ] {
        let model = pages.into_iter().fold(Model::with(|_| say("ok")), |model, (path, page)| {
            model.page(path, Reply::json(200, page))
        });
        let ran = World::with(&model).write("a.png", png(1)).run("see @a.png").ok();
        assert_eq!(widths(&model.last()).len(), usize::from(sees));
        assert_eq!(model.said_by("user")[0].contains("you cannot see images"), !sees);
        assert_eq!(ran.err.contains("provider.providers.main.models.tiny.vision"), !sees);
    }
}

#[test]
fn a_large_image_is_scaled_and_counted_and_a_bad_one_is_refused_before_any_request() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model)
        .provider(json!({ "models": { "tiny": { "vision": { "coordinates": "pixels" } } } }));
    world.write("wide.jpg", encoded(3136, 100, ImageFormat::Jpeg));
    let context = |task| {
        let ran = world.stratum(&["run", "--output-format", "stream-json", task]).ok();
        ran.events("status").last().unwrap()["contextTokens"].as_u64().unwrap()
    };
    assert!(context("see") + 256 < context("see @wide.jpg"));
    assert_eq!(sizes(&model.last()), [(1568, 50)]);

    let mut bomb = encoded(1, 1, ImageFormat::Gif);
    bomb[6..10].fill(0x40);
    for (bytes, why) in [
        (png(50)[..45].to_vec(), "is broken"),
        (b"words".to_vec(), "no PNG, JPEG, WebP or GIF"),
        (bomb, "16448×16448 pixels"),
        ([png(1), vec![0; 20 << 20]].concat(), "over 20 MiB"),
    ] {
        world
            .write("bad.png", bytes)
            .stratum(&["run", "--image", "bad.png", "go"])
            .exits(1)
            .tells(why);
    }
    assert_has(
        Host::start(&world, &[]).call("read_file", read("bad.png").1).unwrap_err(),
        "over 20 MiB",
    );
    world.stratum(&["run", "--image", "wide.jpg", "/jobs"]).exits(1).tells("goes with a task");
    assert_eq!(model.count(), 2);
}

#[test]
fn the_latest_four_outlast_a_resume_a_rewind_and_a_fork_and_go_with_their_session() {
    let model = Model::with(|_| say("ok")).allowing_new_prefix();
    let world = seeing(World::with(&model));
    world.write("a.png", png(9)).stratum(&["run", "--no-session", "see @a.png"]).ok();
    assert!(!world.state("sessions").exists());
    world.run("hello").ok();
    for width in 1..=5 {
        world.write("a.png", png(width)).stratum(&["run", "--continue", "see @a.png"]).ok();
    }
    assert_eq!(widths(&model.last()), [2, 3, 4, 5]);
    let album = std::fs::read_dir(world.state("sessions"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir())
        .unwrap()
        .path();
    assert_lacks(
        std::fs::read_to_string(album.with_extension("jsonl")).unwrap(),
        &BASE64_STANDARD.encode(png(5)),
    );

    world.stratum(&["run", "--continue", "/rewind 6 conversation"]).ok();
    world.stratum(&["run", "--continue", "--fork", "again"]).ok();
    world.stratum(&["sessions", "delete", album.file_stem().unwrap().to_str().unwrap()]).ok();
    world.stratum(&["run", "--continue", "again"]).ok();
    assert_eq!(widths(&model.last()), [1, 2, 3, 4]);
    assert!(!album.exists());
    world
        .stratum(&["run", "--continue", "--model", "blind", "again"])
        .ok()
        .tells("blind is not known to see");
    assert!(widths(&model.last()).is_empty());
}

#[test]
fn a_refused_image_becomes_a_note_for_good_and_costs_no_earlier_one() {
    for refusal in [
        refuse(500, "image input is not supported"),
        refuse(404, "No endpoints support image input"),
        refuse(400, "E42"),
    ] {
        let model =
            Model::with(
                move |request| {
                    if widths(request).contains(&2) { refusal.clone() } else { say("ok") }
                },
            );
        let world = seeing(World::with(&model));
        world.write("a.png", png(1)).write("b.png", png(2)).run("see @a.png").ok();
        world.stratum(&["run", "--continue", "see @b.png"]).answers("ok").tells("refused an image");
        let before = model.count();
        world.stratum(&["run", "--continue", "more"]).answers("ok");
        assert_eq!((model.count(), widths(&model.last())), (before + 1, vec![1]));
        assert_has(&model.said_by("user")[1], "the server refused it");
    }
}

#[test]
fn a_template_that_wants_a_reply_after_each_result_still_gets_the_image() {
    let model = Model::with(|request| match request["messages"].as_array().unwrap().len() {
        _ if model::has_user_after_result(request) => {
            refuse(400, "Unexpected role 'user' after role 'tool'")
        }
        2 => calls(&[read("a.png")]),
        _ => say("ok"),
    });
    seeing(World::with(&model)).write("a.png", png(1)).run("go").answers("ok");
    assert_eq!(widths(&model.last()), [1]);
}

#[test]
fn the_chat_attaches_a_dropped_path_and_the_clipboard() {
    let model = Model::with(|request| say(&format!("Sees {:?}.", widths(request))));
    let world = seeing(World::with(&model));
    for width in 1..=4 {
        world.write(&format!("my {width}.PNG"), png(width));
    }
    world.write("bin/wl-paste", "#!/bin/sh\nexec /bin/cat 'my 4.PNG'");
    std::fs::set_permissions(world.path("bin/wl-paste"), PermissionsExt::from_mode(0o755)).unwrap();
    let (here, bin) = (world.path("my").display().to_string(), world.path("bin"));
    let world = world.env("PATH", bin.to_str().unwrap());
    let mut pty = crate::chat::open(&world, &[]);
    pty.turn(&format!("what's in \x1b[200~'{here} 1.PNG'\x1b[201~?"), "Sees [1].");
    pty.turn(&format!("{here}\\ 2.PNG file://{here}%203.PNG"), "Sees [1, 2, 3].");
    pty.keys("and\x16").expect("pasted-").turn("this", "Sees [1, 2, 3, 4].");
    std::fs::remove_file(world.path("my 4.PNG")).unwrap();
    pty.keys("\x16").expect("no image could be read");
}
