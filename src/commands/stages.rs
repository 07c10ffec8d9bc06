//! `pipe stages` and `pipe schema`: the built-ins, and their settings as read from each one's JSON Schema.

use super::Exit;
use crate::{builtins::BUILTINS, json, terminal::table};
use anyhow::{Result, anyhow};
use console::style;
use pipe_api::{Builtin, InputSpec};
use serde_json::{Value, json};
use std::io::{self, Write};

/// How far nested types are spelled out. A schema may refer to itself.
const DEPTH: usize = 4;

pub fn stages(name: Option<&str>, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen = name.map(find).transpose()?;
    match chosen {
        _ if json => {
            let describe = |it: &Builtin| json!({"name": it.name, "about": it.about, "inputs": inputs(it), "settings": (it.schema)()});
            let stages: Vec<_> =
                chosen.map_or(BUILTINS, std::slice::from_ref).iter().map(describe).collect();
            json::print(out, &json!({"stages": stages}))?;
        }
        Some(builtin) => {
            writeln!(
                out,
                "{}: {}\ninputs: {}\n",
                style(builtin.name).bold(),
                builtin.about,
                inputs(builtin)
            )?;
            let schema = (builtin.schema)();
            settings(out, &schema, &schema, "", &Value::Null)?;
        }
        None => table(
            out,
            "<<",
            &BUILTINS.iter().map(|it| vec![it.name.into(), it.about.into()]).collect::<Vec<_>>(),
        )?,
    }
    Ok(Exit::Success)
}

pub fn schema(out: &mut dyn Write) -> Result<Exit> {
    writeln!(out, "{:#}", pipe_engine::language::schema(BUILTINS))?;
    Ok(Exit::Success)
}

fn find(name: &str) -> Result<&'static Builtin> {
    BUILTINS.iter().find(|it| it.name == name).ok_or_else(|| {
        match pipe_api::nearest(name, BUILTINS.iter().map(|it| it.name)) {
            Some(near) => anyhow!("unknown built-in `{name}`; did you mean `{near}`?"),
            None => anyhow!("unknown built-in `{name}`; `pipe stages` lists them"),
        }
    })
}

fn inputs(builtin: &Builtin) -> String {
    match builtin.inputs {
        InputSpec::Named([]) => "none".into(),
        InputSpec::Named(names) => {
            let note =
                |name| if builtin.optional_inputs.contains(name) { " (optional)" } else { "" };
            Vec::from_iter(names.iter().map(|name| format!("{name}{}", note(name)))).join(", ")
        }
        InputSpec::Gathered => "any, gathered".into(),
    }
}

fn follow<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"]
        .as_str()
        .and_then(|path| root.pointer(path.trim_start_matches('#')))
        .unwrap_or(schema)
}

/// Lists a mapping's settings under dotted names. `defaults` is the default of the whole mapping.
fn settings(
    out: &mut dyn Write,
    root: &Value,
    mapping: &Value,
    prefix: &str,
    defaults: &Value,
) -> io::Result<()> {
    for (name, setting) in mapping["properties"].as_object().into_iter().flatten() {
        let target = follow(root, setting);
        let nested = target["properties"].is_object() && prefix.matches('.').count() < DEPTH;
        let default = defaults.get(name).unwrap_or(&setting["default"]);
        let required =
            mapping["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let value = match default {
            _ if required => "; required".into(),
            _ if nested || default.is_null() => String::new(),
            _ => format!("; default {default}"),
        };
        let kind = if nested { "mapping".into() } else { kind(root, setting, DEPTH) };
        writeln!(out, "{} ({kind}{value})", style(format!("{prefix}{name}")).bold())?;
        let about =
            setting["description"].as_str().or(target["description"].as_str()).unwrap_or_default();
        about.lines().try_for_each(|line| writeln!(out, "    {line}"))?;
        if nested {
            settings(out, root, target, &format!("{prefix}{name}."), default)?;
        }
    }
    Ok(())
}

/// What a setting may be, in a few words.
fn kind(root: &Value, schema: &Value, depth: usize) -> String {
    let schema = follow(root, schema);
    let inner = |schema| if depth == 0 { "…".into() } else { kind(root, schema, depth - 1) };
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let join = |parts: Vec<String>| {
        parts.into_iter().filter(|it| it != "null").collect::<Vec<_>>().join(" | ")
    };
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return join(choices.iter().map(inner).collect());
    }
    if let Some(names) = schema["enum"].as_array() {
        return join(names.iter().map(word).collect());
    }
    if let Some(name) = schema.get("const") {
        return word(name);
    }
    let of_type =
        |name: &Value| match (name.as_str().unwrap_or("any"), schema["properties"].as_object()) {
            ("object", Some(fields)) => {
                format!("{{{}}}", fields.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
            }
            ("object", None) => "mapping".into(),
            ("array", _) if schema["items"].is_object() => {
                format!("[{}, …]", inner(&schema["items"]))
            }
            ("array", _) => "list".into(),
            ("integer", _) => "whole number".into(),
            ("string", _) => "text".into(),
            ("boolean", _) => "true | false".into(),
            (other, _) => other.into(),
        };
    schema["type"]
        .as_array()
        .map_or_else(|| of_type(&schema["type"]), |names| join(names.iter().map(of_type).collect()))
}
