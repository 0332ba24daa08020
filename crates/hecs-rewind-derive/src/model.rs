//! The deriving type, with its attributes read and checked.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, Fields, Ident, Member, Meta, Result, Token, Type,
};

use crate::adapter::Adapter;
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
    pub adapter: Adapter,
    /// The function that gives its heap memory, if the game has named one.
    pub size: Option<Expr>,
    position: usize,
    /// The position of its variant.
    variant: usize,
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
            Data::Struct(data) => vec![Variant::parse(0, None, &data.fields)?],
            Data::Enum(data) => data
                .variants
                .iter()
                .enumerate()
                .map(|(number, variant)| Variant::parse(number, Some(variant), &variant.fields))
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
            .find(|field| marked_plain && (field.mode != Mode::Auto || field.size.is_some()))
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
    fn parse(number: usize, source: Option<&'a syn::Variant>, shape: &'a Fields) -> Result<Self> {
        if let Some(variant) = source {
            option::<()>(
                &variant.attrs,
                &[],
                "a variant takes no #[rewind(…)]; put it on the variant's fields",
            )?;
        }
        let fields = shape.iter().zip(shape.members()).enumerate().map(
            |(position, (field, member))| {
                let (mode, size) = field_options(&field.attrs)?;
                if matches!(mode, Mode::Auto | Mode::Serde) {
                    strategy::refuse_shared_state(&field.ty)?;
                }
                // A variant's adapter is its field's, if it has just one.
                let is_newtype = matches!(shape, Fields::Unnamed(_)) && shape.len() == 1;
                let of_variant = source.filter(|_| is_newtype).map(|it| &it.attrs[..]);
                let adapter = Adapter::parse(of_variant.into_iter().chain([&field.attrs[..]]));
                if adapter.is_asset() && mode == Mode::Keep {
                    let help =
                        "a field that is saved as a key rewinds and loads; remove #[rewind(keep)]";
                    return Err(Error::new_spanned(&field.ty, help));
                }
                Ok(Field {
                    adapter,
                    member,
                    ty: &field.ty,
                    attrs: &field.attrs,
                    mode,
                    size,
                    position,
                    variant: number,
                })
            },
        );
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

    /// The name of the function that gives its strategy.
    pub fn strategy_name(&self) -> Ident {
        format_ident!("__rewind_field_{}_{}", self.variant, self.position)
    }

    /// The name of the type that stands for its serde adapter.
    pub fn adapter_name(&self) -> Ident {
        format_ident!("__RewindAdapter{}_{}", self.variant, self.position)
    }

    /// As a person would write it.
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        }
    }

    pub fn is_skipped_by_serde(&self) -> bool {
        serde_mentions(
            self.attrs,
            &["skip", "skip_serializing", "skip_deserializing"],
        )
    }
}

/// Reads a field's mode and its `size = …`.
fn field_options(attrs: &[Attribute]) -> Result<(Mode, Option<Expr>)> {
    const MODES: [(&str, Mode); 3] = [
        ("keep", Mode::Keep),
        ("clone", Mode::Clone),
        ("serde", Mode::Serde),
    ];
    const HELP: &str = "write one of #[rewind(keep)], #[rewind(clone)] and #[rewind(serde)]";
    const SIZE_HELP: &str =
        "write #[rewind(size = path)] once, where `path` is a `fn(&Field) -> usize`";
    let (mut mode, mut size) = (None, None);
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("rewind")) {
        let options = attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_separated_nonempty);
        for option in options.map_err(|_| Error::new_spanned(attr, HELP))? {
            let known = MODES.iter().find(|(name, _)| option.path().is_ident(name));
            let is_size = option.path().is_ident("size");
            match (option, known) {
                (Meta::Path(_), Some(&(_, found))) if mode.is_none() => mode = Some(found),
                (Meta::NameValue(option), _) if is_size && size.is_none() => {
                    size = Some(option.value)
                }
                (option, _) => {
                    return Err(Error::new_spanned(
                        option,
                        if is_size { SIZE_HELP } else { HELP },
                    ));
                }
            }
        }
    }
    Ok((mode.unwrap_or(Mode::Auto), size))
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
