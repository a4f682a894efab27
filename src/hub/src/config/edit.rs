//! Changes a config file in place, keeping its comments, layout and `${VAR}` placeholders.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;
use stratum_kit::files::{self, Access};

use super::key::Key;
use super::layer::{self, BOM, Layer};
use super::{Places, trust};

pub struct Editor {
    original: Layer,
    root: CstRootNode,
    places: Places,
    _lock: File,
}

impl Editor {
    /// The file may hold a wrong value, since an edit is how that gets mended.
    ///
    /// Other Stratums wait until it is dropped, so open one at a time.
    pub fn open(path: &Path, places: &Places) -> Result<Self> {
        let _lock = places.locks().named("config")?;
        let original = Layer::read(path)?;
        Ok(Self {
            root: CstRootNode::parse(&original.text, &layer::parse_options())?,
            original,
            places: places.clone(),
            _lock,
        })
    }

    /// The file as it was when opened.
    pub fn original(&self) -> &Value {
        &self.original.value
    }

    pub fn set(&self, key: &Key, value: &Value) -> Result<()> {
        let (last, parents) = key.parts().split_last().context("the key is empty")?;
        let mut node = CstNode::from(self.root.object_value_or_set());
        for part in parents {
            node = child(&node, part)
                .or_else(|| Some(node.as_object()?.object_value_or_set(part).into()))
                .with_context(|| format!("cannot set {key}: there is no {part} to hold it"))?;
        }
        if let Some(list) = node.as_array() {
            let index = last.parse().ok().filter(|&index| index <= list.elements().len());
            let index =
                index.with_context(|| format!("cannot set {key}: the list has no place {last}"))?;
            child(&node, last).into_iter().for_each(CstNode::remove);
            list.insert(index, input(value));
            return Ok(());
        }
        let object = node
            .as_object()
            .with_context(|| format!("cannot set {key}: what holds it is not an object"))?;
        match object.get(last) {
            Some(entry) => entry.set_value(input(value)),
            None => drop(object.append(last, input(value))),
        }
        Ok(())
    }

    pub fn remove(&self, key: &Key) {
        let Some((last, parents)) = key.parts().split_last() else { return };
        let parent = self
            .root
            .value()
            .and_then(|root| parents.iter().try_fold(root, |node, part| child(&node, part)));
        match parent {
            Some(list) if list.as_array().is_some() => {
                child(&list, last).into_iter().for_each(CstNode::remove)
            }
            parent => parent
                .and_then(|parent| parent.as_object()?.get(last))
                .into_iter()
                .for_each(|entry| entry.remove()),
        }
    }

    /// Adds to the end of a list, which it makes if need be.
    pub fn push(&self, list: &Key, value: &Value) -> Result<()> {
        match list.find(&self.draft()?.value).and_then(Value::as_array) {
            Some(items) => self.set(&list.child(items.len()), value),
            None => self.set(list, &Value::Array(vec![value.clone()])),
        }
    }

    /// The file as it would be saved.
    pub fn draft(&self) -> Result<Layer> {
        Layer::parse(&self.original.path, &self.root.to_string())
    }

    /// What a person changes in the project's file needs no new trust.
    pub fn save(self) -> Result<()> {
        let draft = self.draft()?;
        draft.check().context("the config was not changed")?;
        let bom = if self.original.has_bom { BOM } else { "" };
        let path = files::resolve(Path::new("/"), &draft.path);
        ensure!(
            Layer::read(&draft.path)?.text == self.original.text,
            "{} was changed meanwhile, so nothing was written. Try again.",
            draft.path.display()
        );
        trust::keep_through(&self.places, &draft.path, || {
            Ok(files::write(&path, format!("{bom}{}", draft.text).as_bytes(), Access::Private)?)
        })
    }
}

fn child(node: &CstNode, part: &str) -> Option<CstNode> {
    match node.as_array() {
        Some(list) => list.elements().into_iter().nth(part.parse().ok()?),
        None => node.as_object()?.get(part)?.value(),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(entries) => CstInputValue::Object(
            entries.iter().map(|(name, item)| (name.clone(), input(item))).collect(),
        ),
    }
}
