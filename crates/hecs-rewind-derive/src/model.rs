//! The deriving type, with its attributes read and checked.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, Member, Result, Type};

use crate::strategy;

pub struct Model<'a> {
    pub input: &'a DeriveInput,
    pub marked_plain: bool,
    /// A struct has one, with no name.
    pub variants: Vec<Variant<'a>>,
}

pub struct Variant<'a> {
    pub source: Option<&'a syn::Variant>,
    pub shape: &'a Fields,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub attrs: &'a [Attribute],
    pub mode: Mode,
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Keep,
    Clone,
    Serde,
}

impl<'a> Model<'a> {
    pub fn parse(input: &'a DeriveInput) -> Result<Self> {
        let variants = match &input.data {
            Data::Struct(data) => vec![Variant::parse(None, &data.fields)?],
            Data::Enum(data) => data
                .variants
                .iter()
                .map(|v| Variant::parse(Some(v), &v.fields))
                .collect::<Result<_>>()?,
            Data::Union(data) => {
                let help =
                    "Rewind cannot tell which field of a union is in use; write an enum instead";
                return Err(Error::new_spanned(data.union_token, help));
            }
        };
        let help = "a type takes only #[rewind(plain)]; `keep`, `clone` and `serde` go on a field";
        let marked_plain = option(&input.attrs, &[("plain", ())], help)?.is_some();
        let model = Self {
            input,
            marked_plain,
            variants,
        };
        if let Some(field) = model
            .fields()
            .find(|field| marked_plain && field.mode != Mode::Auto)
        {
            let help = "a plain type is copied whole; remove #[rewind(plain)] from the type, or this field's attribute";
            return Err(Error::new_spanned(field.ty, help));
        }
        Ok(model)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }
}

impl<'a> Variant<'a> {
    fn parse(source: Option<&'a syn::Variant>, shape: &'a Fields) -> Result<Self> {
        if let Some(variant) = source {
            option::<()>(
                &variant.attrs,
                &[],
                "a variant takes no #[rewind(…)]; put it on the variant's fields",
            )?;
        }
        let fields =
            shape
                .iter()
                .zip(shape.members())
                .enumerate()
                .map(|(position, (field, member))| {
                    let modes = [
                        ("keep", Mode::Keep),
                        ("clone", Mode::Clone),
                        ("serde", Mode::Serde),
                    ];
                    let help =
                        "write one of #[rewind(keep)], #[rewind(clone)] and #[rewind(serde)]";
                    let mode = option(&field.attrs, &modes, help)?.unwrap_or(Mode::Auto);
                    if matches!(mode, Mode::Auto | Mode::Serde) {
                        strategy::refuse_shared_state(&field.ty)?;
                    }
                    Ok(Field {
                        member,
                        ty: &field.ty,
                        attrs: &field.attrs,
                        mode,
                        position,
                    })
                });
        Ok(Self {
            source,
            shape,
            fields: fields.collect::<Result<_>>()?,
        })
    }

    /// `owner`, or `owner::Variant`.
    pub fn path(&self, owner: impl ToTokens) -> TokenStream {
        let name = self.source.map(|variant| &variant.ident).into_iter();
        quote!(#owner #(::#name)*)
    }

    /// A pattern that binds each field to [`Field::binding`].
    pub fn pattern(&self, owner: impl ToTokens, side: &str) -> TokenStream {
        let path = self.path(owner);
        let members = self.fields.iter().map(|field| &field.member);
        let bindings = self.fields.iter().map(|field| field.binding(side));
        quote!(#path { #(#members: #bindings),* })
    }

    /// The fields that rewind.
    pub fn state(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| field.mode != Mode::Keep)
    }
}

impl Field<'_> {
    pub fn binding(&self, side: &str) -> Ident {
        format_ident!("__{side}{}", self.position)
    }

    pub fn is_skipped_by_serde(&self) -> bool {
        serde_mentions(
            self.attrs,
            &["skip", "skip_serializing", "skip_deserializing"],
        )
    }
}

fn option<T: Copy>(attrs: &[Attribute], known: &[(&str, T)], help: &str) -> Result<Option<T>> {
    let mut found = None;
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("rewind")) {
        let word: Ident = attr
            .parse_args()
            .map_err(|_| Error::new_spanned(attr, help))?;
        match known.iter().find(|(name, _)| word == name) {
            Some(&(_, value)) if found.is_none() => found = Some(value),
            _ => return Err(Error::new_spanned(word, help)),
        }
    }
    Ok(found)
}

pub fn serde_attrs(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("serde"))
}

pub fn serde_mentions(attrs: &[Attribute], options: &[&str]) -> bool {
    let lists = serde_attrs(attrs).filter_map(|attr| attr.meta.require_list().ok());
    lists
        .flat_map(|list| list.tokens.clone())
        .any(|token| matches!(token, TokenTree::Ident(word) if options.iter().any(|option| word == option)))
}
