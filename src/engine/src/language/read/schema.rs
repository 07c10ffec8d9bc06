//! The JSON Schema of a pipeline file, with which editors complete and check it.

use super::fields::{ENVIRONMENT, Field, SEARCH, SELECT, STAGE, Shape, TOP_LEVEL};

use pipe_api::{Builtin, InputSpec};
use schemars::{Schema, transform::transform_subschemas};
use serde_json::{Map, Value, json};

/// It requires no field, since a file may override another, and lets a reference or `null` stand
/// for any value.
pub fn schema(builtins: &[Builtin]) -> Value {
    let mut stage = object(STAGE);
    stage["properties"]["select"]["anyOf"][0] = object(SELECT);
    let mut environment = object(ENVIRONMENT);
    environment["maxProperties"] = json!(1);
    stage["properties"]["environment"]["anyOf"][0] = environment.clone();
    let names = builtins.iter().map(|it| json!({"const": it.name, "description": it.about}));
    stage["properties"]["uses"]["anyOf"] = names.chain([placeholder()]).collect();
    let mut definitions = Map::new();
    let cases = builtins.iter().map(|builtin| {
        let mut fields = json!({"with": settings(builtin, &mut definitions)});
        if let InputSpec::Named(names) = builtin.inputs {
            let inputs: Map<_, _> = names.iter().map(|&name| (name.into(), json!(true))).collect();
            // An input of another name may be a `select`, which lends its axes.
            fields["inputs"] = json!({"properties": inputs});
        }
        let uses = json!({"properties": {"uses": {"const": builtin.name}}, "required": ["uses"]});
        json!({"if": uses, "then": {"properties": fields}})
    });
    let text = json!({"type": "string"});
    let both = json!({"not": {"type": "object", "required": ["run", "uses"], "properties": {"run": text, "uses": text}}});
    stage["allOf"] = cases.chain([both]).collect();
    stage["type"] = json!(["object", "null"]);
    definitions.insert("stage".into(), stage);
    definitions.insert(
        "placeholder".into(),
        json!({"type": ["string", "null"], "pattern": "^\\$|\\$\\{"}),
    );

    let mut file = object(TOP_LEVEL);
    file["properties"]["search"]["anyOf"][0] = object(SEARCH);
    file["properties"]["defaults"]["anyOf"][0] = json!({"$ref": "#/$defs/stage"});
    file["properties"]["environment"]["anyOf"][0] = environment;
    file["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    file["title"] = json!("A pipeline of pipe");
    file["patternProperties"] = json!({"^x-": true});
    file["$defs"] = definitions.into();
    file
}

fn placeholder() -> Value {
    json!({"$ref": "#/$defs/placeholder"})
}

fn object(fields: &[Field]) -> Value {
    let properties = fields.iter().map(|field| {
        let shape = match field.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Texts => json!({"type": ["string", "array"], "items": {"type": "string"}}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Count => json!({"type": "integer", "minimum": 0}),
            Shape::Duration => json!({"type": ["string", "number"]}),
            Shape::Mapping => json!({"type": "object"}),
            Shape::Mappings => json!({"type": ["object", "array"]}),
            Shape::Stages => {
                json!({"type": "object", "additionalProperties": {"$ref": "#/$defs/stage"}})
            }
        };
        (field.name, json!({"description": field.about, "anyOf": [shape, placeholder()]}))
    });
    json!({"type": "object", "properties": Value::from_iter(properties), "additionalProperties": false})
}

/// A built-in's own schema, whose definitions move to the file's under the built-in's name.
fn settings(builtin: &Builtin, definitions: &mut Map<String, Value>) -> Value {
    let mut schema = Schema::try_from((builtin.schema)()).expect("a schema is an object");
    schema.remove("$schema");
    let own = schema.remove("$defs");
    for (name, definition) in own.iter().filter_map(Value::as_object).flatten() {
        let mut definition = Schema::try_from(definition.clone()).expect("it is a schema");
        loosen(&mut definition, builtin.name);
        definitions.insert(format!("{}.{name}", builtin.name), definition.to_value());
    }
    loosen(&mut schema, builtin.name);
    definitions.insert(format!("{}.", builtin.name), schema.to_value());
    json!({"$ref": format!("#/$defs/{}.", builtin.name)})
}

fn loosen(schema: &mut Schema, builtin: &str) {
    transform_subschemas(&mut |inner: &mut Schema| loosen(inner, builtin), schema);
    let Some(strict) = schema.as_object_mut() else { return };
    strict.remove("required");
    // A reference fits every alternative, and `oneOf` would refuse it for that.
    if let Some(alternatives) = strict.remove("oneOf") {
        strict.insert("anyOf".into(), alternatives);
    }
    if let Some(Value::String(target)) = strict.get_mut("$ref") {
        let name = target.trim_start_matches('#').trim_start_matches("/$defs/");
        *target = format!("#/$defs/{builtin}.{name}");
    }
    let notes = ["description", "default"].into_iter().filter_map(|it| strict.remove_entry(it));
    let mut loose: Map<_, _> = notes.collect();
    loose.insert("anyOf".into(), json!([strict, placeholder()]));
    *strict = loose;
}
