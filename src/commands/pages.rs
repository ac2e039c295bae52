//! `tutti pages`, and how any command shows a page.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use axum::serve::ListenerExt;
use clap::Args;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tracing::{info, warn};
use tutti_proto::{Token, v1};
use tutti_web::Upstream;

use crate::error::{Error, Result};
use crate::print;
use crate::session::Session;
use crate::signals::stop_awaited;

#[derive(Args)]
pub struct Opening {
    /// Print the link, and open no browser
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print a standing coordinator's own link, which works on other machines
    #[arg(long, conflicts_with = "port")]
    pub share: bool,
}

impl Opening {
    /// Refuses, before any work, to share what would end with the command.
    pub fn check(&self, session: &Session) -> Result<()> {
        match self.share && !session.is_standing() {
            true => Err(Error::mistake("--share needs a standing coordinator: start `tutti coordinator`")),
            false => Ok(()),
        }
    }
}

/// Prints a link to the page at `path`, and unless that is a standing coordinator's, serves it until Ctrl-C.
///
/// A browser would warn of the coordinator's certificate. On loopback it needs none, and this process checks it.
pub async fn serve(session: &mut Session, opening: &Opening, path: &str) -> Result<()> {
    serve_across(session, opening, path, async |session| session.outlast_coordinator().await).await
}

/// [`serve`], with `outlast` to wait until the coordinator has gone and the next can show the page.
pub async fn serve_across(
    session: &mut Session,
    opening: &Opening,
    path: &str,
    mut outlast: impl AsyncFnMut(&mut Session) -> Result<()>,
) -> Result<()> {
    opening.check(session)?;
    if opening.share {
        let own = session.call_on(async |to| to.views().get_pages(v1::Empty {}).await).await?;
        return show(session, &tutti_web::link(&own.origin, path, &own.token.parse()?));
    }
    let port = opening.port.unwrap_or(0);
    let refused = |cause| Error::mistake(format!("cannot listen on port {port}: {cause}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
    // Whoever takes the port next is sent this token by any page that is still open, so it must die with us.
    let (token, origin) = (Token::random(), format!("http://{}", listener.local_addr().map_err(refused)?));
    let link = tutti_web::link(&origin, path, &token);
    let upstream =
        |session: &Session| Upstream { connection: session.connection(), store: session.store.clone() };
    let (current, followed) = watch::channel(upstream(session));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, tutti_web::routes(followed, token));

    let stop = stop_awaited();
    show(session, &link)?;
    let opened = (!opening.no_open).then(|| browse(&link));
    if let Some(Err(cause)) = &opened {
        warn!("cannot start a browser ({cause}): open the link yourself");
    }
    info!("the page works until Ctrl-C");
    let follow = async {
        loop {
            outlast(session).await?;
            current.send_replace(upstream(session));
        }
    };
    tokio::select! {
        () = stop => Ok(()),
        served = serving => served.map_err(Error::failure),
        lost = follow => lost,
    }
}

fn show(session: &Session, link: &str) -> Result<()> {
    print::result(&session.settings, &json!({ "link": link }), link)
}

/// Other users can read a program's arguments, so the browser is given a private file that leads to the link. It
/// lies in the home folder, since a sandboxed browser has a temporary folder of its own.
fn browse(link: &str) -> io::Result<NamedTempFile> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
    let mut file = tempfile::Builder::new().prefix("tutti-").suffix(".html").tempfile_in(home)?;
    writeln!(file, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={link}\">")?;
    open::that_detached(file.path()).map(|()| file)
}
