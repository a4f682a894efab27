//! `stratum mcp login`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::extract::RawQuery;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::cli::Exit;
use crate::term;
use stratum_hub::bus::Scope;
use stratum_hub::config::Config;
use stratum_hub::config::settings::Startup;

const LOGIN_TIME: Duration = Duration::from_secs(10 * 60);

pub async fn run(mut config: Config, name: &str) -> Result<Exit> {
    let external = super::external(&config, name)?.with_secrets().await?;
    external.server.url.as_ref().with_context(|| {
        format!("{name} has no \"url\", and only a server on HTTP takes a login")
    })?;
    config.settings.mcp.startup = Startup::Eager;
    super::with_workspace(config, Scope::only(name), async |workspace| {
        // The server's refusal says where to log in.
        workspace.bus.catalogue().await;
        workspace.bus.remove_external().await;

        let port = external.server.oauth.callback_port;
        let listener = TcpListener::bind(("127.0.0.1", port)).await.with_context(|| format!("cannot listen on port {port}"))?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        let failed = || format!("cannot log in to {name}");
        let pending = external.begin_login(&redirect).await.with_context(failed)?;
        term::note(format!("Open this page to log in:\n{}", pending.page()));
        term::open_browser(pending.page());
        let redirected = tokio::select! {
            query = callback(listener) => format!("{redirect}?{}", query?),
            Some(pasted) = term::ask("If the browser is on another machine, paste the address that it ends at:"), if term::can_ask() => pasted,
            () = tokio::time::sleep(LOGIN_TIME) => bail!("the login was not finished within ten minutes"),
        };
        let address = Url::parse(&redirected).context("that is not an address")?;
        if let Some((_, why)) = address.query_pairs().find(|(key, _)| key == "error") {
            bail!("{}: the server answered \"{why}\"", failed());
        }
        pending.finish(&redirected).await.with_context(failed)?;
        term::note(format!("\nLogged in to {name}."));
        Ok(Exit::Done)
    })
    .await
}

/// Returns the query that the browser came back with.
async fn callback(listener: TcpListener) -> Result<String> {
    let (sender, mut queries) = mpsc::channel(1);
    let answer = async move |RawQuery(query): RawQuery| {
        query.into_iter().for_each(|query| drop(sender.try_send(query)));
        "You can close this page, and go back to the terminal.\n"
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/callback", axum::routing::get(answer)))
            .into_future(),
    );
    queries.recv().await.context("the page that waits for the browser has stopped")
}
