//! The command `json FILTER [NAME=VALUE]...`, with which the scripts read JSON.
//!
//! It runs a filter in the language of `jq` on standard input, with each `$NAME` set to its text.
//! It prints a line for each result: a string as it is, and anything else as JSON. Input that is no
//! JSON, or is empty, is an error.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use jaq_all::data::{self, Filter, Runner};
use jaq_all::jaq_core::{Vars, unwrap_valr};
use jaq_all::json::{Val, read};
use jaq_all::load::FileReportsDisp;

/// Runs the command with these arguments.
pub fn run(arguments: &[String]) -> Result<()> {
    let (code, variables) = arguments
        .split_first()
        .context("usage: json FILTER [NAME=VALUE]...")?;
    let mut names = Vec::new();
    let mut values = Vec::new();
    for variable in variables {
        let (name, value) = variable.split_once('=').context("expected NAME=VALUE")?;
        names.push(name.to_owned());
        values.push(Val::from(value.to_owned()));
    }
    let filter = compile(code, &names)?;

    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    ensure!(!input.trim_ascii().is_empty(), "json: the input is empty");

    let input_name = Val::from("-".to_owned());
    let mut stdout = io::BufWriter::new(io::stdout());
    data::run(
        &Runner::default(),
        &filter,
        Vars::new(values),
        (&input_name, read::parse_many(&input)),
        |error| anyhow!("json: the input is no JSON: {error}"),
        |result| {
            let value = unwrap_valr(result).map_err(|error| anyhow!("json: {error}"))?;
            print(&value, &mut stdout)
        },
    )?;
    Ok(stdout.flush()?)
}

fn compile(code: &str, variables: &[String]) -> Result<Filter> {
    jaq_all::compile_with(code, jaq_all::defs(), data::base_funs(), variables).map_err(|reports| {
        let mut message = String::new();
        for report in &reports {
            message += &FileReportsDisp::new(report).to_string();
        }
        anyhow!(message)
    })
}

fn print(value: &Val, output: &mut impl Write) -> Result<()> {
    match value {
        Val::TStr(text) => output.write_all(text)?,
        other => write!(output, "{other}")?,
    }
    Ok(writeln!(output)?)
}
