//! The JSON Schema of deployment and experiment files, from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::experiment::Design;
use crate::service::DeploymentFile;

/// The schema, as a file holds it.
pub fn schema() -> String {
    let mut deployment = schema_of::<DeploymentFile>();
    let mut overrides = deployment.clone();
    RecursiveTransform(as_override).transform(&mut overrides);

    let mut experiment = schema_of::<Design>();
    experiment.remove("$schema");
    let mut experiment = experiment.to_value();
    let variant = &mut experiment["properties"]["variants"]["items"];
    let name = variant["properties"]["name"].take();
    variant["properties"] = overrides.remove("properties").unwrap_or_default();
    variant["properties"]["name"] = name;
    variant["properties"]["grid"] = json!({
        "type": "object",
        "description": "Settings, each with a list of values, whose combinations `--grid` runs.",
    });
    variant["additionalProperties"] = false.into();

    deployment.insert("title".into(), "A Conatus deployment or experiment".into());
    let mut file = deployment.to_value();
    file["properties"]["experiment"] = experiment;
    format!("{file:#}\n")
}

/// Draft 7 is the latest that all the usual TOML editors read. With no references between its
/// parts, a copy of one can be changed alone.
fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    let settings = settings.with_transform(RecursiveTransform(without_null));
    settings.into_generator().into_root_schema_for::<T>()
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
