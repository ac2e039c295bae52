//! The `tutti` command: arguments, printing, and the wiring of an embedded coordinator and worker.

mod admin;
mod args;
mod commands;
mod datasets;
mod decoding;
mod draft;
mod error;
mod follow;
mod link;
mod outputs;
mod print;
mod reading;
mod session;
mod signals;
mod tables;
mod wiring;
mod working;

use clap::Parser;

/// A large table is millions of small allocations, and decoding asks for megabytes again and again. The
/// system's allocator spends most of such a command on page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() {
    let code = match commands::run(args::Cli::parse()).await {
        Ok(()) => 0,
        Err(error) => {
            error.show();
            error.exit_code()
        }
    };
    tutti_core::traces::flush();
    // Returning would wait for any training step that is still running, whose result nobody wants.
    std::process::exit(code);
}
