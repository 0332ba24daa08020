//! The deriving type, with its attributes read and checked.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, Fields, Ident, Member, Meta, Result, Token, Type,
};

use crate::serde_options::{Adapter, serde_mentions};
use crate::shared_state::refuse_shared_state;

/// The struct or enum that derives `Rewind`. Everything that writes code reads it from here.
pub struct Model<'a> {
    pub input: &'a DeriveInput,
    /// Whether it has `#[rewind(plain)]`.
    pub marked_plain: bool,
    /// A struct has one, with no name.
    pub variants: Vec<Variant<'a>>,
}

/// A variant of an enum, or the body of a struct.
pub struct Variant<'a> {
    /// `None` for a struct.
    pub source: Option<&'a syn::Variant>,
    /// Whether its fields are named, numbered or absent.
    pub shape: &'a Fields,
    pub fields: Vec<Field<'a>>,
}

/// A field, with its `#[rewind(…)]` and serde attributes read.
pub struct Field<'a> {
    /// Its name, or its number.
    pub member: Member,
    pub ty: &'a Type,
    pub attrs: &'a [Attribute],
    pub mode: Mode,
    pub adapter: Adapter,
    /// The function that gives its heap memory, if the game has named one.
    pub size: Option<Expr>,
    /// Its position within its variant.
    position: usize,
    /// The position of its variant.
    variant: usize,
}

/// How a field's `#[rewind(…)]` says to treat it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It does not say, so the field gets the best strategy that its type allows.
    Auto,
    /// `keep`: it is not state.
    Keep,
    /// `clone`: it is stored as clones.
    Clone,
    /// `serde`: it is compared through serde.
    Serde,
}

/// Which of two values a pattern takes apart. Their fields are bound to different names.
#[derive(Clone, Copy)]
pub enum Side {
    This,
    Other,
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
        let marked_plain = has_flag(&input.attrs, Some("plain"), help)?;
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

    /// Whether the type has a lifetime parameter. The compiler picks a trait without regard to lifetimes, and then refuses
    /// what it has picked if that asks for `'static`. So the fields of such a type are probed for fewer traits.
    pub fn may_borrow(&self) -> bool {
        self.input.generics.lifetimes().next().is_some()
    }

    /// The fields of all variants.
    pub fn fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }
}

impl<'a> Variant<'a> {
    fn parse(number: usize, source: Option<&'a syn::Variant>, shape: &'a Fields) -> Result<Self> {
        if let Some(variant) = source {
            let help = "a variant takes no #[rewind(…)]; put it on the variant's fields";
            has_flag(&variant.attrs, None, help)?;
        }
        // A variant's serde adapter is its field's, if it has just one.
        let is_newtype = matches!(shape, Fields::Unnamed(_)) && shape.len() == 1;
        let inherited_attrs = match source {
            Some(variant) if is_newtype => &variant.attrs[..],
            _ => &[],
        };

        let mut fields = Vec::new();
        for (position, (field, member)) in shape.iter().zip(shape.members()).enumerate() {
            let (mode, size) = field_options(&field.attrs)?;
            if matches!(mode, Mode::Auto | Mode::Serde) {
                refuse_shared_state(&field.ty)?;
            }
            let adapter = Adapter::parse([inherited_attrs, &field.attrs[..]].into_iter());
            if adapter.is_asset() && mode == Mode::Keep {
                let help =
                    "a field that is saved as a key rewinds and loads; remove #[rewind(keep)]";
                return Err(Error::new_spanned(&field.ty, help));
            }
            fields.push(Field {
                adapter,
                member,
                ty: &field.ty,
                attrs: &field.attrs,
                mode,
                size,
                position,
                variant: number,
            });
        }
        Ok(Self {
            source,
            shape,
            fields,
        })
    }

    /// `owner`, or `owner::Variant`.
    pub fn path(&self, owner: impl ToTokens) -> TokenStream {
        let name = self.source.map(|variant| &variant.ident).into_iter();
        quote!(#owner #(::#name)*)
    }

    /// A pattern that binds each field to [`Field::binding`].
    pub fn pattern(&self, owner: impl ToTokens, side: Side) -> TokenStream {
        let path = self.path(owner);
        let members = self.fields.iter().map(|field| &field.member);
        let bindings = self.fields.iter().map(|field| field.binding(side));
        // Braces work for numbered fields and for unit variants too.
        quote!(#path { #(#members: #bindings),* })
    }

    /// The fields that rewind.
    pub fn state(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| field.mode != Mode::Keep)
    }
}

impl Field<'_> {
    /// The variable that a pattern binds it to.
    pub fn binding(&self, side: Side) -> Ident {
        match side {
            Side::This => format_ident!("__a{}", self.position),
            Side::Other => format_ident!("__b{}", self.position),
        }
    }

    /// The name of the function that gives its strategy.
    pub fn strategy_name(&self) -> Ident {
        format_ident!("__rewind_field_{}_{}", self.variant, self.position)
    }

    /// The name of the type that stands for its serde adapter.
    pub fn adapter_name(&self) -> Ident {
        format_ident!("__RewindAdapter{}_{}", self.variant, self.position)
    }

    /// Its name as a person would write it, without any `r#`.
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        }
    }

    /// Whether serde always leaves it out, in writing, in reading or in both.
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
    let mut mode = None;
    let mut size = None;
    for attr in rewind_attrs(attrs) {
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

/// Reads the attributes of a type or a variant, and tells whether `#[rewind(flag)]` is among them. Any other
/// `#[rewind(…)]`, or a second one, is an error with the text `help`.
fn has_flag(attrs: &[Attribute], flag: Option<&str>, help: &str) -> Result<bool> {
    let mut found = false;
    for attr in rewind_attrs(attrs) {
        let word: Ident = attr
            .parse_args()
            .map_err(|_| Error::new_spanned(attr, help))?;
        if found || flag.is_none_or(|flag| word != flag) {
            return Err(Error::new_spanned(word, help));
        }
        found = true;
    }
    Ok(found)
}

fn rewind_attrs(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("rewind"))
}
