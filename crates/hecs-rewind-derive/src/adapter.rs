//! Writes the code by which a field is compared and searched through its `#[serde(with)]` and the like.
//!
//! That serves a field whose type has no strategy of its own. The `rewind::adapter` module of `hecs-rewind` is the
//! other half.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ExprPath;

use crate::model::{Field, Model};
use crate::syntax::probe;

/// Whether the field gets an impl of the library's `Adapter`. That impl stands outside the deriving type, and so cannot
/// name its parameters.
fn has_impl(model: &Model<'_>, field: &Field<'_>) -> bool {
    let adapter = &field.adapter;
    // The library's own adapters need none: an asset is compared by itself, and so is the `Arc` of a shared value.
    if adapter.paths().next().is_none() || adapter.is_asset() || adapter.is_named("SavedOnce") {
        return false;
    }
    let generics = &model.input.generics;
    let mut out_of_scope = vec![format_ident!("Self")];
    out_of_scope.extend(
        generics
            .type_params()
            .map(|parameter| parameter.ident.clone()),
    );
    out_of_scope.extend(
        generics
            .const_params()
            .map(|parameter| parameter.ident.clone()),
    );
    out_of_scope.extend(
        generics
            .lifetimes()
            .map(|parameter| parameter.lifetime.ident.clone()),
    );
    // serde lets the adapter of a reference borrow from its input, which no save can offer.
    !matches!(field.ty, syn::Type::Reference(_))
        && !is_made_of_std(field.ty.to_token_stream())
        && !mentions(field.ty.to_token_stream(), &out_of_scope)
        && !adapter
            .paths()
            .any(|path| mentions(path.to_token_stream(), &out_of_scope))
}

/// Whether the type names only std's types that have a strategy, and so surely needs no adapter.
fn is_made_of_std(tokens: TokenStream) -> bool {
    const NAMES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str String Option Vec Box Cow static";
    tokens.into_iter().all(|token| match token {
        TokenTree::Ident(word) => NAMES.split(' ').any(|name| word == name),
        TokenTree::Group(group) => is_made_of_std(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => true,
    })
}

/// Whether any of the names occurs in the tokens, at any depth.
fn mentions(tokens: TokenStream, names: &[syn::Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => names.contains(&word),
        TokenTree::Group(group) => mentions(group.stream(), names),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

/// The strategy that looks at the field through its adapter, if it has one.
pub fn strategy(model: &Model<'_>, field: &Field<'_>) -> Option<TokenStream> {
    if !has_impl(model, field) {
        return None;
    }
    let name = field.adapter_name();
    let ty = field.ty;
    let can_write = field.adapter.with.is_some() || field.adapter.serialize_with.is_some();
    Some(if can_write {
        quote!(__p::ByAdapter(#name))
    } else {
        // Comparing means writing, so an adapter that only reads is of use only if the type can write itself.
        quote!((&&__p::Probe::<#ty, #name>::new(#name)).pick_adapter())
    })
}

/// The type that [`strategy`] names, and its impl.
pub fn definition(model: &Model<'_>, field: &Field<'_>) -> Option<TokenStream> {
    if !has_impl(model, field) {
        return None;
    }
    let name = field.adapter_name();
    let ty = field.ty;
    let adapter = &field.adapter;
    // The half that no attribute names comes from the type's own impl, if it has one.
    let own = probe(ty);
    let write = match (&adapter.serialize_with, &adapter.with) {
        (Some(function), _) => quote!(#function(__value, __to)),
        (None, Some(with)) => call_in_path(with, ty, quote!(serialize(__value, __to))),
        (None, None) => quote!(#own.pick_writer().write(__value, __to)),
    };
    let read = match (&adapter.deserialize_with, &adapter.with) {
        (Some(function), _) => quote!(#function(__from)),
        (None, Some(with)) => call_in_path(with, ty, quote!(deserialize(__from))),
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
fn call_in_path(with: &ExprPath, ty: &syn::Type, call: TokenStream) -> TokenStream {
    // Tokens do not tell a module from a type, so this goes by the case of the name.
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
        // The inner import hides the outer one for each function that the module has.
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
