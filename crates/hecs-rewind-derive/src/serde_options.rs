//! Reads the `#[serde(…)]` attributes that bear on rewinding and saving.

use proc_macro2::TokenTree;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, ExprPath, Lit, Meta, Token};

/// The functions through which serde writes and reads a field. A field with no adapter has none of the three.
#[derive(Default)]
pub struct Adapter {
    pub with: Option<ExprPath>,
    pub serialize_with: Option<ExprPath>,
    pub deserialize_with: Option<ExprPath>,
}

impl Adapter {
    /// Reads lists of attributes, of which a later one overrides an earlier. What does not parse is left for serde's
    /// derive to refuse.
    pub fn parse<'a>(attrs: impl Iterator<Item = &'a [Attribute]>) -> Self {
        let mut adapter = Self::default();
        let lists = attrs.flat_map(serde_attrs).filter_map(|attr| {
            attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
                .ok()
        });
        for option in lists.flatten() {
            let Meta::NameValue(option) = option else {
                continue;
            };
            let Expr::Lit(ExprLit {
                lit: Lit::Str(path),
                ..
            }) = &option.value
            else {
                continue;
            };
            let slot = match option.path.get_ident() {
                Some(name) if name == "with" => &mut adapter.with,
                Some(name) if name == "serialize_with" => &mut adapter.serialize_with,
                Some(name) if name == "deserialize_with" => &mut adapter.deserialize_with,
                _ => continue,
            };
            *slot = path.parse().ok();
        }
        adapter
    }

    /// Whether the `with` path ends in this name. A macro cannot resolve a path, so the library's own adapters are
    /// known by their names.
    pub fn is_named(&self, name: &str) -> bool {
        let last = self
            .with
            .as_ref()
            .and_then(|with| with.path.segments.last());
        last.is_some_and(|last| last.ident == name)
    }

    pub fn is_asset(&self) -> bool {
        self.is_named("SavedAsKey")
    }

    pub fn paths(&self) -> impl Iterator<Item = &ExprPath> {
        [&self.with, &self.serialize_with, &self.deserialize_with]
            .into_iter()
            .flatten()
    }
}

pub fn serde_attrs(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("serde"))
}

/// Whether any `#[serde(…)]` has one of these options, with or without a value.
pub fn serde_mentions(attrs: &[Attribute], options: &[&str]) -> bool {
    let lists = serde_attrs(attrs).filter_map(|attr| attr.meta.require_list().ok());
    lists
        .flat_map(|list| list.tokens.clone())
        .any(|token| matches!(token, TokenTree::Ident(word) if options.iter().any(|option| word == option)))
}
