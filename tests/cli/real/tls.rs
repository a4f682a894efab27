use super::Server;
use crate::support::*;

fn openssl(world: &World, words: &str) -> std::process::Command {
    let mut command = world.program("openssl");
    command.args(words.split(' '));
    command
}

/// Makes `ca.pem`, and a `cert` with its `key` for 127.0.0.1.
fn certify(world: &World) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for words in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=model -keyout key -out cert -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        Ran::from(openssl(world, &format!("{new} {words}")).output().unwrap()).ok();
    }
}

#[test]
#[ignore = "needs openssl"]
fn the_hub_serves_tls_and_takes_a_renewed_certificate() {
    let world = World::new();
    certify(&world);
    let served = Served::start(&world, &["--no-auth", "--tls-cert", "cert", "--tls-key", "key"]);
    // A host that never shakes hands holds up no other.
    let _silent = std::net::TcpStream::connect(served.url.split('/').nth(2).unwrap()).unwrap();
    let client = World::new()
        .env("SSL_CERT_FILE", world.path("ca.pem").to_str().unwrap())
        .config(json!({ "mcp": { "servers": [{ "name": "hub", "url": served.url }] } }));
    let call = || client.stratum(&["mcp", "call", "mcp__hub__list_directory"]).ok().out;
    assert_has(call(), "ca.pem");
    certify(&world);
    eventually("the new certificate", || {
        client
            .stratum(&["mcp", "list"])
            .ok()
            .out
            .lines()
            .any(|line| line.starts_with("hub") && line.contains("ready"))
    });
    world.write("cert", "junk");
    served.says("no certificate in PEM");
    assert_has(call(), "ca.pem");
    world
        .stratum(&["mcp", "serve", "--http", "0", "--tls-cert", "ca.pem", "--tls-key", "key"])
        .exits(1)
        .tells("is not the key of");
}

#[test]
#[ignore = "needs openssl"]
fn an_untrusted_certificate_is_not_retried_and_the_advice_works() {
    let (world, port) = (World::new(), http::free_port());
    certify(&world);
    let _server = Server::start(&mut openssl(
        &world,
        &format!("s_server -www -accept 127.0.0.1:{port} -key key -cert cert"),
    ));
    eventually("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let world =
        world.provider(json!({ "baseUrl": format!("https://127.0.0.1:{port}/v1"), "model": "m" }));
    assert_lacks(world.run("go").exits(1).tells("set SSL_CERT_FILE").err, "Retrying");
    // It answers with a page of its own.
    world.env("SSL_CERT_FILE", "ca.pem").stratum(&["provider", "models"]).tells("is not JSON");
}
