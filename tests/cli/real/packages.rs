//! Managed installs, from the real registries.

use super::{Server, part};
use crate::external::with_servers;
use crate::support::*;

const FILESYSTEM: &str = "@modelcontextprotocol/server-filesystem@2026.8.31";

/// With Node, and with what the installers need to find their registries.
fn installing(world: World) -> World {
    let path = format!("{}/bin:{}", part("MCP"), std::env::var("PATH").unwrap());
    let is_for_installers = |name: &str| {
        ["NPM_", "PIP_", "NODE_", "SSL_", "REQUESTS_", "HTTP", "NO_PROXY"]
            .iter()
            .any(|start| name.to_uppercase().starts_with(start))
    };
    for file in [".npmrc", ".config/pip/pip.conf", ".pip/pip.conf"] {
        if let Ok(settings) = std::fs::read(std::env::home_dir().unwrap().join(file)) {
            world.write(&format!("../home/{file}"), settings);
        }
    }
    std::env::vars()
        .filter(|(name, _)| is_for_installers(name))
        .fold(world.env("PATH", &path), |world, (name, value)| world.env(&name, &value))
}

#[test]
#[ignore = "needs Node, Python and their registries"]
fn one_run_mixes_a_builtin_npm_pypi_and_http() {
    let model = Model::script([
        call("write_file", json!({ "path": "notes.txt", "content": "banana" })),
        call("mcp__files__read_text_file", json!({ "path": "notes.txt" })),
        call(
            "mcp__time__convert_time",
            json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" }),
        ),
        call("mcp__everything__echo", json!({ "message": "año" })),
        say("ok"),
    ]);
    let (world, port) = (installing(World::with(&model)), http::free_port());
    // It would listen on every interface.
    world.write("../loopback.cjs", "const server = require('net').Server.prototype, { listen } = server;
        server.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done) }");
    let everything = format!(
        "{}/node_modules/@modelcontextprotocol/server-everything/dist/index.js",
        part("MCP")
    );
    let _everything = Server::start(
        world
            .program("node")
            .args(["-r", "../loopback.cjs", &everything, "streamableHttp"])
            .env("PORT", port.to_string()),
    );
    eventually("server-everything", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let world = with_servers(
        world,
        &[
            json!({ "name": "files", "package": FILESYSTEM, "args": ["."], "startupTimeout": 240_000 }),
            json!({ "name": "time", "package": "pypi:mcp-server-time", "args": ["--local-timezone", "UTC"], "startupTimeout": 60_000 }),
            json!({ "name": "everything", "url": format!("http://127.0.0.1:{port}/mcp") }),
        ],
    );
    world.stratum(&["mcp", "install", "time"]).ok().tells("Installed time");
    world.run("go").answers("ok").tells("files is being installed");
    for (result, expected) in
        model.said_by("tool").iter().zip(["Created", "banana", "T21:00:00+09:00", "Echo: año"])
    {
        assert_has(result, expected);
    }
}

#[test]
#[ignore = "needs Node"]
fn a_failed_install_leaves_the_old_one_working() {
    let upstream = Upstream::echoing(vec![upstream::tool("t")]);
    let relay = upstream.entry("s")["args"][1].as_str().unwrap().to_owned();
    let world =
        with_servers(installing(World::new()), &[json!({ "name": "s", "package": "./mine" })]);
    world.write(
        "mine/package.json",
        json!({ "name": "mine", "version": "1.0.0", "bin": "serve" }).to_string(),
    );
    world.write("mine/serve", format!("#!/bin/bash\n{relay}")).stratum(&["mcp", "install"]).ok();

    let world = with_servers(world, &[json!({ "name": "s", "package": "./missing" })]);
    world
        .stratum(&["mcp", "install"])
        .exits(1)
        .tells("npm failed")
        .tells("The earlier install stays");
    world.stratum(&["mcp", "call", "mcp__s__t"]).answers("t {}");
    world.stratum(&["mcp", "remove", "s"]).ok();
    assert!(!world.state("mcp/s").exists());
}

#[test]
#[ignore = "needs Node and its registry"]
fn updates_keep_what_a_server_stored_in_its_package_and_a_removal_names_it() {
    let world = with_servers(
        installing(World::new()),
        &[json!({ "name": "graph", "package": "@modelcontextprotocol/server-memory" })],
    );
    world.stratum(&["mcp", "install"]).ok();
    let entities =
        json!({ "entities": [{ "name": "KEPT", "entityType": "t", "observations": [] }] });
    world.stratum(&["mcp", "call", "mcp__graph__create_entities", &entities.to_string()]).ok();
    for _ in 0..2 {
        world.stratum(&["mcp", "install", "graph"]).ok();
        assert_has(world.stratum(&["mcp", "call", "mcp__graph__read_graph"]).ok().out, "KEPT");
    }
    assert!(world.state("mcp/.graph.old/node_modules").exists());
    world.stratum(&["mcp", "remove", "graph"]).ok().tells("memory.json");
    assert!(!world.state("mcp/.graph.old").exists());
}
