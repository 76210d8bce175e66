//! The published JSON Schemas in `docs/schema/`.

use crate::repository;
use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;
use std::fs;
use std::sync::LazyLock;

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
        for file in fs::read_dir(repository().join("docs/schema")).unwrap() {
            let file = file.unwrap();
            let mut schema = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
            adjust(&mut schema);
            let address = format!("file:///{}", file.file_name().display());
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
