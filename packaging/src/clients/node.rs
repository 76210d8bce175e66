//! Spells the options and the objects in TypeScript and JavaScript.

use super::options::{ClientOption, Value};
use super::schema::{Object, Type, capitalise};
use super::{NOTICE, lines, union};

pub fn types(options: &[ClientOption], objects: &[Object]) -> String {
    let declared = |for_check| {
        let chosen = options.iter().filter(|o| o.applies_to_check == for_check);
        lines(chosen, |option| {
            let declaration = format!("{}?: {}", camel_case(&option.name), option_type(option));
            property(&declaration, &option.help)
        })
    };
    let head = [
        format!("// {NOTICE}\n"),
        format!("export interface CheckOptions {{\n{}}}\n", declared(true)),
        format!(
            "export interface Options extends CheckOptions {{\n{}}}\n",
            declared(false)
        ),
    ];
    let parts = head.into_iter().chain(objects.iter().map(interface));
    parts.collect::<Vec<_>>().join("\n")
}

/// What the client needs at run time.
pub fn tables(options: &[ClientOption], objects: &[Object]) -> String {
    let name = |option: &ClientOption| format!("{:?}", camel_case(&option.name));
    let names = |wanted: fn(&&ClientOption) -> bool| {
        lines(options.iter().filter(wanted), |o| format!("  {},", name(o)))
    };
    let kinds = lines(options, |o| format!("  [{}, {:?}],", name(o), o.kind()));
    let negations = options
        .iter()
        .filter_map(|o| Some((o, o.negation.as_ref()?)));
    let negations = lines(negations, |(option, negation)| {
        format!("  [{}, {:?}],", name(option), camel_case(negation))
    });
    let (for_check, paths) = (
        names(|o| o.applies_to_check),
        names(|o| o.takes(Value::Path)),
    );
    [
        format!("// {NOTICE}\n"),
        format!("export const FLAGS = new Map([\n{kinds}]);\n"),
        format!("export const NEGATIONS = new Map([\n{negations}]);\n"),
        format!("export const CHECK_OPTIONS = new Set([\n{for_check}]);\n"),
        format!("export const PATH_OPTIONS = new Set([\n{paths}]);\n"),
        format!(
            "/** @returns {{import(\"./types.js\").Fields}} */\nexport const blankResult = () => ({});\n",
            blank("Result", objects, "")
        ),
    ]
    .join("\n")
}

fn camel_case(flag: &str) -> String {
    let mut words = flag.split('-');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &capitalise(word))
}

fn option_type(option: &ClientOption) -> String {
    let one = union(option.values.iter().map(|value| match value {
        Value::Duration => "number | string".into(),
        Value::Path => "string | URL".into(),
        Value::Text | Value::Assignment => "string".into(),
        Value::Integer => "number".into(),
        Value::Word(word) => format!("{word:?}"),
    }));
    if one.is_empty() {
        return "boolean | undefined".into();
    }
    let mut spelt = one.clone();
    if option.takes_several() {
        spelt += &format!(" | readonly ({one})[]");
    }
    if option.takes(Value::Assignment) {
        spelt += " | Readonly<Record<string, string | number | undefined>>";
    }
    if option.negation.is_some() {
        spelt += " | false";
    }
    spelt + " | undefined"
}

/// The client's own `Result` adds `ok` to these fields.
fn interface(object: &Object) -> String {
    let name = match &*object.name {
        "Result" => "Fields",
        name => name,
    };
    let fields = lines(&object.fields, |field| {
        let optional = if field.is_required { "" } else { "?" };
        let declaration = format!("{}{optional}: {}", field.name, spell(&field.types));
        property(&declaration, &field.description)
    });
    let comment = comment("", &object.description);
    format!("{comment}export interface {name} {{\n{fields}}}\n")
}

fn property(declaration: &str, description: &str) -> String {
    format!("{}  {declaration};", comment("  ", description))
}

fn comment(indent: &str, text: &str) -> String {
    match text {
        "" => String::new(),
        text => format!("{indent}/** {} */\n", text.replace("*/", "*\\/")),
    }
}

fn spell(types: &[Type]) -> String {
    union(types.iter().map(|each| match each {
        Type::Any => "unknown".into(),
        Type::Null => "null".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer | Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Literal(value) => value.to_string(),
        Type::Array(items) => format!("Array<{}>", spell(items)),
        Type::Object(name) => name.clone(),
    }))
}

/// An object literal with each required field at its blank value.
fn blank(name: &str, objects: &[Object], indent: &str) -> String {
    let named = objects.iter().filter(|object| object.name == name);
    let fields = named.flat_map(|object| &object.fields);
    let fields = lines(fields.filter(|field| field.is_required), |field| {
        let value = match &field.types[..] {
            [Type::Object(inner)] => blank(inner, objects, &format!("{indent}  ")),
            _ => field.blank().to_string(),
        };
        format!("{indent}  {}: {value},", field.name)
    });
    match &*fields {
        "" => "{}".into(),
        fields => format!("{{\n{fields}{indent}}}"),
    }
}
