//! The published JSON Schemas in `docs/schema/`.

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;
use std::sync::LazyLock;

/// They are built in, since the soak checks results in guests too.
const FILES: [(&str, &str); 4] = [
    (
        "batch-case",
        include_str!("../../docs/schema/batch-case.schema.json"),
    ),
    (
        "batch-result",
        include_str!("../../docs/schema/batch-result.schema.json"),
    ),
    ("check", include_str!("../../docs/schema/check.schema.json")),
    (
        "result",
        include_str!("../../docs/schema/result.schema.json"),
    ),
];

pub struct Schema(Schemas, SchemaIndex);

/// These two refuse what they don't describe, so that the product can't outgrow them unnoticed.
pub static RESULT: LazyLock<Schema> = LazyLock::new(|| Schema::load("result", close));
pub static ANSWER: LazyLock<Schema> = LazyLock::new(|| Schema::load("check", close));

impl Schema {
    /// As users get it.
    pub fn published(name: &str) -> Self {
        Self::load(name, |_| {})
    }

    fn load(name: &str, adjust: fn(&mut Value)) -> Self {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        for (name, text) in FILES {
            let mut schema = serde_json::from_str(text).unwrap();
            adjust(&mut schema);
            let address = format!("file:///{name}.schema.json");
            compiler.add_resource(&address, schema).unwrap();
        }
        let index = compiler.compile(&format!("file:///{name}.schema.json"), &mut schemas);
        Self(schemas, index.unwrap())
    }

    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let outcome = self.0.validate(value, self.1);
        outcome.map_err(|error| format!("{error:#}"))
    }
}

/// Forbids further keys in each object, and further values where examples are listed.
fn close(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.values_mut().for_each(close);
    if keywords.contains_key("type") && keywords.contains_key("properties") {
        keywords.insert("additionalProperties".into(), false.into());
    }
    if let Some(examples) = keywords.remove("examples") {
        keywords.insert("enum".into(), examples);
    }
}
