//! `stratum web`.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::Loader;
use crate::acp::Sessions;
use crate::term::{self, Signals};
use crate::web::{self, Access};

#[derive(clap::Args)]
#[group(id = "web")]
pub struct Args {
    /// The port on 127.0.0.1. Without it, any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Stop when stdin ends. It is for a program that shows the page, such as Stratum Desktop
    #[arg(long)]
    attached: bool,
    #[command(flatten)]
    agent: super::acp::Args,
}

pub async fn run(Args { port, no_open, attached, agent }: Args, loader: Loader) -> Result<()> {
    let mut signals = Signals::catch()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
    let listener =
        listener.context("cannot listen on that port. Choose another, or leave --port out")?;
    let address = listener.local_addr()?;
    let access = Arc::new(Access::new(&term::REDACTOR));
    let link = || format!("http://{address}/#{}", access.new_code());
    term::line(link())?;
    if !no_open {
        term::open_browser(&link());
    }
    let more_links = async {
        term::note("The link works once, within ten minutes. Ctrl-C stops Stratum.");
        while !attached
            && term::can_ask()
            && term::ask("Press Enter for another link.").await.is_some()
        {
            term::line(link())?;
        }
        std::future::pending().await
    };
    let sessions = Sessions::new(agent.launch(loader));
    let served = tokio::select! {
        served = web::serve(listener, Arc::clone(&access), Arc::clone(&sessions)) => served,
        failed = more_links => failed,
        () = signals.stop() => Ok(()),
        _ = async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await }, if attached => Ok(()),
    };
    sessions.close_all().await;
    served
}
