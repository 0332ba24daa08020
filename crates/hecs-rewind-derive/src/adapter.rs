//! A field's `#[serde(with)]` and its relatives.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, ExprPath, Lit, Meta, Token};

use crate::model::{Field, Model, serde_attrs};

/// The functions through which serde writes and reads a field.
#[derive(Default)]
pub struct Adapter {
    with: Option<ExprPath>,
    serialize_with: Option<ExprPath>,
    deserialize_with: Option<ExprPath>,
}

impl Adapter {
    /// What does not parse is left for serde's derive to refuse.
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

    /// A path can be a module, a type or a trait, so the library's own adapters are known by their names.
    fn is_named(&self, name: &str) -> bool {
        let last = self
            .with
            .as_ref()
            .and_then(|with| with.path.segments.last());
        last.is_some_and(|last| last.ident == name)
    }

    pub fn is_asset(&self) -> bool {
        self.is_named("SavedAsKey")
    }

    fn paths(&self) -> impl Iterator<Item = &ExprPath> {
        [&self.with, &self.serialize_with, &self.deserialize_with]
            .into_iter()
            .flatten()
    }
}

/// Whether the field gets an impl of the library's `Adapter`. That impl stands outside the deriving type, and so cannot
/// name its parameters.
fn has_impl(model: &Model<'_>, field: &Field<'_>) -> bool {
    let adapter = &field.adapter;
    if adapter.paths().next().is_none() || adapter.is_asset() || adapter.is_named("SavedOnce") {
        return false;
    }
    let generics = &model.input.generics;
    let mut names = vec![format_ident!("Self")];
    names.extend(generics.type_params().map(|it| it.ident.clone()));
    names.extend(generics.const_params().map(|it| it.ident.clone()));
    names.extend(generics.lifetimes().map(|it| it.lifetime.ident.clone()));
    // serde lets the adapter of a reference borrow from its input, which no save can offer.
    !matches!(field.ty, syn::Type::Reference(_))
        && !is_made_of_std(field.ty.to_token_stream())
        && !mentions(field.ty.to_token_stream(), &names)
        && !adapter
            .paths()
            .any(|path| mentions(path.to_token_stream(), &names))
}

/// Whether the type surely needs no adapter.
fn is_made_of_std(tokens: TokenStream) -> bool {
    const NAMES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str String Option Vec Box Cow static";
    tokens.into_iter().all(|token| match token {
        TokenTree::Ident(word) => NAMES.split(' ').any(|name| word == name),
        TokenTree::Group(group) => is_made_of_std(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => true,
    })
}

fn mentions(tokens: TokenStream, names: &[syn::Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => names.contains(&word),
        TokenTree::Group(group) => mentions(group.stream(), names),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

/// The strategy that looks at the field through its adapter, if it has one.
pub fn strategy(model: &Model<'_>, field: &Field<'_>) -> Option<TokenStream> {
    let (name, ty, adapter) = (field.adapter_name(), field.ty, &field.adapter);
    has_impl(model, field).then(|| {
        match adapter.with.is_some() || adapter.serialize_with.is_some() {
            true => quote!(__p::ByAdapter(#name)),
            false => quote!((&&__p::Probe::<#ty, #name>::new(#name)).pick_adapter()),
        }
    })
}

/// The type that [`strategy`] names, and its impl.
pub fn definition(model: &Model<'_>, field: &Field<'_>) -> Option<TokenStream> {
    let (name, ty, adapter) = (field.adapter_name(), field.ty, &field.adapter);
    if !has_impl(model, field) {
        return None;
    }
    let own = quote!((&&__p::Probe::<#ty, ()>::new(())));
    let write = match (&adapter.serialize_with, &adapter.with) {
        (Some(function), _) => quote!(#function(__value, __to)),
        (None, Some(with)) => call(with, ty, quote!(serialize(__value, __to))),
        (None, None) => quote!(#own.pick_writer().write(__value, __to)),
    };
    let read = match (&adapter.deserialize_with, &adapter.with) {
        (Some(function), _) => quote!(#function(__from)),
        (None, Some(with)) => call(with, ty, quote!(deserialize(__from))),
        (None, None) => quote!(#own.pick_reader().read(__from)),
    };
    Some(quote! {
        #[derive(__p::core::default::Default)]
        #[allow(non_camel_case_types)]
        struct #name;

        impl __p::Adapter<#ty> for #name {
            fn write<__S: __p::serde::Serializer>(__value: &#ty, __to: __S) -> __p::core::result::Result<__S::Ok, __S::Error> {
                #write
            }

            fn read<'__de, __D: __p::serde::Deserializer<'__de>>(__from: __D) -> __p::core::result::Result<#ty, __D::Error> {
                #read
            }
        }
    })
}

/// Calls a function of a `with` path. A type that derives only one of serde's traits needs only one of the two, so a
/// stand-in is put behind each: a function behind a module's, and a trait's method behind a type's.
fn call(with: &ExprPath, ty: &syn::Type, call: TokenStream) -> TokenStream {
    let is_module = with.qself.is_none()
        && with.path.segments.last().is_some_and(|last| {
            last.arguments.is_none() && last.ident.to_string().starts_with(char::is_lowercase)
        });
    if let Some((library, conversion)) = serde_as(with) {
        quote!({
            struct __As<T, With>(T, With);
            impl<T, With: #library::SerializeAs<T>> __As<T, With> {
                fn serialize<S: __p::serde::Serializer>(value: &T, to: S) -> __p::core::result::Result<S::Ok, S::Error> {
                    With::serialize_as(value, to)
                }
            }
            impl<T, With: for<'de> #library::DeserializeAs<'de, T>> __As<T, With> {
                fn deserialize<'de, D: __p::serde::Deserializer<'de>>(from: D) -> __p::core::result::Result<T, D::Error> {
                    With::deserialize_as(from)
                }
            }
            use __p::missing::Missing as _;
            __As::<#ty, #conversion>::#call
        })
    } else if is_module {
        quote!({ use __p::missing::{deserialize, serialize}; { use #with::*; #call } })
    } else {
        quote!({ use __p::missing::Missing as _; #with::#call })
    }
}

/// The crate and the conversion in `serde_with::As::<Conversion>`. That has both functions whatever the conversion can do,
/// so its traits are asked instead.
fn serde_as(with: &ExprPath) -> Option<(syn::Path, &syn::GenericArgument)> {
    let last = with
        .path
        .segments
        .last()
        .filter(|last| last.ident == "As")?;
    let syn::PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    let before = with.path.segments.iter().take(with.path.segments.len() - 1);
    let library = syn::Path {
        leading_colon: with.path.leading_colon,
        segments: before.cloned().collect(),
    };
    let is_serde_with = library.segments.last()?.ident == "serde_with";
    is_serde_with.then_some((library, arguments.args.first()?))
}
