//! The OpenAPI document against what the service really answers.

use serde_json::{Map, Value, json};

use super::Node;
use crate::server::eventually;

/// The properties of an object's schema and the names that it requires, over all its parts.
fn flatten(document: &Value, schema: &Value, into: &mut (Map<String, Value>, Vec<Value>)) {
    let schema = resolve(document, schema);
    into.0.extend(schema["properties"].as_object().cloned().unwrap_or_default());
    into.1.extend(schema["required"].as_array().cloned().unwrap_or_default());
    schema["allOf"].as_array().into_iter().flatten().for_each(|part| flatten(document, part, into));
}

fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().map_or(schema, |path| document.pointer(&path[1..]).unwrap())
}

/// Stricter than JSON Schema: a property that the document does not name is a mistake.
fn conforms(document: &Value, schema: &Value, value: &Value) -> bool {
    let schema = resolve(document, schema);
    if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().any(|choice| conforms(document, choice, value));
    }
    let is = |kind: &str| {
        schema["type"] == kind
            || schema["type"].as_array().is_some_and(|it| it.contains(&json!(kind)))
    };
    match value {
        Value::Null => is("null"),
        Value::Bool(_) => is("boolean"),
        Value::Number(number) => is("number") || (is("integer") && !number.is_f64()),
        Value::String(_) => {
            is("string") && schema["enum"].as_array().is_none_or(|it| it.contains(value))
        }
        Value::Array(items) => {
            let item = |index| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            is("array")
                && items.iter().enumerate().all(|(index, it)| conforms(document, item(index), it))
        }
        Value::Object(fields) => {
            let mut parts = Default::default();
            flatten(document, schema, &mut parts);
            let (properties, required) = parts;
            let fits =
                |(name, it)| properties.get(name).is_some_and(|own| conforms(document, own, it));
            (is("object") && properties.is_empty())
                || (required.iter().all(|name| fields.contains_key(name.as_str().unwrap()))
                    && fields.iter().all(fits))
        }
    }
}

#[test]
fn every_operation_answers_as_it_is_described() {
    let node = Node::battery(100);
    let history = || node.get("/v1/agents/controller/history");
    eventually("it has learnt", || history()["samples"].to_string().contains("\"confidence\":0"));
    let goal = r#"{"goal": "respond(0)"}"#;
    node.send("POST /v1/agents/controller/goals", &["Idempotency-Key: order-17"], goal).expect(200);
    let document = node.get("/v1/openapi.json");
    for (template, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let Some(answer) = operation.pointer("/responses/200/content/application~1json") else {
                continue;
            };
            // The battery defers no outcome, so this route has a test of its own.
            if template.ends_with("/feedback") {
                continue;
            }
            let mut path = template.clone();
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = format!("{{{}}}", parameter["name"].as_str().unwrap());
                path = path.replace(&name, parameter["example"].as_str().unwrap_or_default());
            }
            let body = &operation["requestBody"]["content"]["application/json"];
            let example = body.get("example").map(Value::to_string).unwrap_or_default();
            let request = format!("{} {path}", method.to_uppercase());
            let value = node.send(&request, &[], &example).expect(200);
            assert!(conforms(&document, &answer["schema"], &value), "{request}: {value}");

            let refusal = node.send(&request, &["Origin: null"], "").expect(403);
            let schema =
                &operation["responses"]["default"]["content"]["application/json"]["schema"];
            assert!(conforms(&document, schema, &refusal), "{request}: {refusal}");
            assert!(!conforms(&document, schema, &value), "{request}: {value}");
        }
    }
}
