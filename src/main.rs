//! The `pipe` command.

mod builtins;
mod cli;
mod commands;
mod gpus;
mod interrupt;
mod json;
mod progress;
mod terminal;

use clap::Parser;
use cli::{Cli, Command};
use commands::Exit;
use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

fn main() -> ExitCode {
    let out = &mut BufWriter::new(io::stdout());
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            json::error(out, &anyhow::anyhow!("{error}")).and_then(|()| out.flush()).ok();
        }
        error.exit()
    });
    let result = dispatch(&cli, out).and_then(|exit| match out.flush() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(exit),
    });
    let exit = result.unwrap_or_else(|error| {
        if terminal::is_closed_pipe(&error) {
            return Exit::Success;
        }
        terminal::error(&error);
        if cli.json {
            json::error(out, &error).and_then(|()| out.flush()).ok();
        }
        Exit::BadCall
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: &Cli, out: &mut dyn Write) -> anyhow::Result<Exit> {
    let json = cli.json;
    match &cli.command {
        Command::Run(work) => commands::run::run(work, json, out),
        Command::Plan { work, check } => commands::plan::plan(work, *check, json, out),
        Command::Results(results) => commands::results::results(results, json, out),
        Command::Path(paths) => commands::locate::path(paths, json, out),
        Command::Log { jobs, follow: false } => commands::locate::log(jobs, json, out),
        Command::Log { jobs, follow: true } => commands::follow::follow(jobs, out),
        Command::Shell { jobs, command } => commands::shell::shell(jobs, command),
        Command::Export(export) => commands::export::export(export, json, out),
        Command::Graph(graph) => commands::graph::graph(graph, json, out),
        Command::Runs(past) => commands::history::runs(past, json, out),
        Command::Diff { past, old, new, over } => {
            commands::diff::diff(past, [*old, *new], over, json, out)
        }
        Command::Cache(cache) => commands::cache::cache(cache, json, out),
        Command::Stages { name } => commands::stages::stages(name.as_deref(), json, out),
        Command::Worker => commands::worker::worker(),
        Command::Schema => commands::stages::schema(out),
        Command::Completions { shell } => commands::completions::completions(*shell, out),
        Command::Init { folder } => commands::init::init(folder.as_deref(), json, out),
    }
}
