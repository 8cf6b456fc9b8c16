//! The JSON Schema of deployment and experiment files, from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::experiment::Design;
use crate::service::{DeploymentFile, WorldCatalog};

/// The schema, as a file holds it.
pub fn schema(catalog: &WorldCatalog) -> String {
    let mut file = Value::from(schema_of(DeploymentFile::json_schema));
    let add_worlds = |table: &mut Value| {
        for kind in &catalog.kinds {
            table["properties"][kind.name] = schema_of(kind.schema).into();
        }
        table["additionalProperties"] = false.into();
    };
    add_worlds(&mut file["properties"]["worlds"]["additionalProperties"]);
    add_worlds(&mut file);
    let mut overrides = Schema::try_from(file.clone()).unwrap_or_default();
    RecursiveTransform(as_override).transform(&mut overrides);

    let mut experiment = Value::from(schema_of(Design::json_schema));
    let variant = &mut experiment["properties"]["variants"]["items"];
    let name = variant["properties"]["name"].take();
    variant["properties"] = overrides.remove("properties").unwrap_or_default();
    variant["properties"]["name"] = name;
    variant["properties"]["grid"] = json!({
        "type": "object",
        "description": "Settings, each with a list of values, whose combinations `--grid` runs.",
    });
    variant["additionalProperties"] = false.into();

    file["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    file["title"] = "A Conatus deployment or experiment".into();
    file["properties"]["experiment"] = experiment;
    format!("{file:#}\n")
}

/// Draft 7 is the latest that all the usual TOML editors read. With no references between its
/// parts, a copy of one can be changed alone.
fn schema_of(describe: fn(&mut SchemaGenerator) -> Schema) -> Schema {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    let mut generator = settings.with_transform(RecursiveTransform(without_null)).into_generator();
    let mut schema = describe(&mut generator);
    generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
    schema
}

/// TOML has no null: an optional key is left out. A table's default may hold nulls, and its keys
/// have their own.
fn without_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(|it| it.is_null() || it.is_object()) {
        schema.remove("default");
    }
    for key in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|it| !it.is_null() && it != "null" && it["type"] != "null");
        }
    }
}

/// A variant gives only the keys that it changes, and reaches into a list as in `agents.0.program`.
fn as_override(schema: &mut Schema) {
    schema.remove("required");
    schema.remove("default");
    if let Some(item) = schema.get("items").cloned() {
        schema.insert("type".into(), json!(["array", "object"]));
        schema.insert("patternProperties".into(), json!({ "^[0-9]+$": item }));
        schema.insert("additionalProperties".into(), false.into());
    }
}
