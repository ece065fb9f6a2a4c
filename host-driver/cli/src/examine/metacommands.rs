//! `bennu examine --metacommands`.

use bennu_ops::{Kind, Metacommand, Stage, metacommands};
use serde_json::{Value, json};

pub fn describe(as_json: bool, is_verbose: bool) -> String {
    let all = metacommands().iter();
    match (as_json, is_verbose) {
        (true, _) => {
            format!(
                "{:#}\n",
                json!({ "version": 1, "metacommands": Value::from_iter(all.map(to_json)) })
            )
        }
        (_, true) => all.map(Metacommand::definition).collect::<Vec<_>>().join("\n"),
        _ => all.map(|it| format!("{:<12} {}\n", it.name, it.summary)).collect(),
    }
}

fn to_json(metacommand: &Metacommand) -> Value {
    let mut json = json!({ "name": metacommand.name, "summary": metacommand.summary });
    for &stage in Stage::ALL {
        let parameters = metacommand.parameters(stage).into_iter().map(|it| {
            let mut json = json!({
                "name": it.name,
                "kind": it.kind.name(),
                "required": it.is_required,
                "summary": it.summary,
            });
            if let Kind::Choice(words) = it.kind {
                json["choices"] = words.into();
            }
            json
        });
        json[stage.name()] = parameters.collect();
    }
    json
}
