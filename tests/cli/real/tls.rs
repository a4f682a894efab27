use super::Server;
use crate::support::*;

#[test]
#[ignore = "needs openssl"]
fn an_untrusted_certificate_is_not_retried_and_the_advice_works() {
    let (world, port) = (World::new(), http::free_port());
    let openssl = |words: &str| {
        let mut command = world.program("openssl");
        command.args(words.split(' '));
        command
    };
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for words in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=model -keyout key -out cert -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        Ran::from(openssl(&format!("{new} {words}")).output().unwrap()).ok();
    }
    let _server = Server::start(&mut openssl(&format!(
        "s_server -www -accept 127.0.0.1:{port} -key key -cert cert"
    )));
    eventually("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let world =
        world.provider(json!({ "baseUrl": format!("https://127.0.0.1:{port}/v1"), "model": "m" }));
    assert_lacks(world.run("go").exits(1).tells("set SSL_CERT_FILE").err, "Retrying");
    // It answers with a page of its own.
    world.env("SSL_CERT_FILE", "ca.pem").stratum(&["provider", "models"]).tells("is not JSON");
}
