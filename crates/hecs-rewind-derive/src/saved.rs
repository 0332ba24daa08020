//! The form in which a type is saved.
//!
//! That is the type itself, unless it has a kept field that serde was told nothing about. Such a type gets a *mirror*:
//! a copy of its definition, named `__Saved`, in which the kept fields are skipped. serde cannot build a value with a
//! field missing, but it can build the mirror.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Fields, Member};

use crate::model::{Field, Mode, Model, Side, Variant};
use crate::patterns::{match_both, per_field};
use crate::serde_options::{serde_attrs, serde_mentions};
use crate::syntax::probe;

/// The serde options under which a field's own type may need no serde traits.
const CUSTOM_FORM: [&str; 4] = ["with", "serialize_with", "deserialize_with", "skip"];

/// What the derive writes for saving.
pub struct SavedForm {
    /// The mirror's definition. It is empty for a type that is saved as itself.
    pub mirror: TokenStream,
    /// The items of the `Rewind` impl that lead to the saved form and back.
    pub items: TokenStream,
}

fn has_mirror(model: &Model<'_>) -> bool {
    let mut kept = model.fields().filter(|field| field.mode == Mode::Keep);
    // With one of these the game has told serde how to build the whole value.
    let has_own_form = serde_mentions(&model.input.attrs, &["from", "try_from", "into", "default"]);
    !has_own_form && kept.any(|field| serde_attrs(field.attrs).next().is_none())
}

/// `Type.field`, as a report names it.
pub fn full_name(model: &Model<'_>, field: &Field<'_>) -> String {
    format!("{}.{}", model.input.ident, field.name())
}

/// Whether no save holds this kept field. Nothing shows whether a `from` conversion saves it, and it is safer to think
/// not.
pub fn is_never_saved(model: &Model<'_>, field: &Field<'_>) -> bool {
    field.is_skipped_by_serde() || serde_mentions(&model.input.attrs, &["from", "try_from"])
}

/// The body of the method that gives a loaded value the kept fields that no save holds.
pub fn fill_kept(model: &Model<'_>) -> TokenStream {
    let has_mirror = has_mirror(model);
    let other_variant =
        quote!(__out.without_base(__this, <Self as ::hecs_rewind::Rewind>::fill_kept));
    match_both(model, quote!(__value), other_variant, |variant| {
        let fields = per_field(variant.fields.iter(), |field, via, a, b| {
            let name = full_name(model, field);
            let fill = quote!(__out.fill(#name, #a, #b););
            match field.mode {
                Mode::Keep if is_never_saved(model, field) => fill,
                // The mirror serves only for a whole component or resource. Within another type this one is saved by
                // its own serde impls, kept fields and all.
                Mode::Keep if has_mirror => quote!(if __out.is_whole_value::<Self>() { #fill }),
                // serde has loaded it.
                Mode::Keep => TokenStream::new(),
                _ => quote!(#via.fill_kept(#a, #b, __out);),
            }
        });
        quote!(#(#fields)*)
    })
}

/// The type's saved form.
pub fn expand(model: &Model<'_>) -> SavedForm {
    if !has_mirror(model) {
        return SavedForm {
            mirror: TokenStream::new(),
            items: quote!(__p::saved_as_itself!();),
        };
    }
    let (_, type_generics, _) = model.input.generics.split_for_impl();
    let to_saved = model.variants.iter().map(to_saved);
    let from_saved = model.variants.iter().map(from_saved);
    let items = quote! {
        const NEEDS_BASE: bool = true;
        type Saved = __Saved #type_generics;

        fn with_saved<__R>(&self, __use: impl __p::core::ops::FnOnce(&Self::Saved) -> __R) -> __R {
            __use(&match self { #(#to_saved,)* })
        }

        fn from_saved(__saved: Self::Saved, __base: __p::core::option::Option<&Self>) -> __p::core::option::Option<Self> {
            __p::core::option::Option::Some(match __saved { #(#from_saved,)* })
        }
    };
    SavedForm {
        mirror: mirror(model),
        items,
    }
}

/// The mirror's definition, with the type's own serde attributes.
fn mirror(model: &Model<'_>) -> TokenStream {
    let input = model.input;
    // serde refuses an option that is given twice, so the game's own comes first.
    let bound = (!serde_mentions(&input.attrs, &["bound"])).then(|| mirror_bounds(model));
    let serde =
        (!serde_mentions(&input.attrs, &["crate"])).then(|| quote!(#[serde(crate = "__p::serde")]));
    let attrs = serde_attrs(&input.attrs);
    let vis = &input.vis;
    let definition = mirror_body(model);
    quote! {
        #[derive(__p::serde::Serialize, __p::serde::Deserialize)]
        #serde
        #bound
        #(#attrs)*
        #vis #definition
    }
}

/// The attribute that gives the mirror's serde impls a bound for each field. A type that is never saved may then hold
/// fields that serde cannot write.
fn mirror_bounds(model: &Model<'_>) -> TokenStream {
    let written = model
        .fields()
        .filter(|field| field.mode != Mode::Keep && !serde_mentions(field.attrs, &CUSTOM_FORM));
    let types: Vec<_> = written.map(|field| field.ty).collect();
    // Without `for<…>`, a bound that names no parameter and does not hold would be an error in itself.
    let serialize = quote!(#(for<'__any> #types: __p::serde::Serialize),*).to_string();
    let deserialize = quote!(#(for<'__any> #types: __p::serde::Deserialize<'__any>),*).to_string();
    quote!(#[serde(bound(serialize = #serialize, deserialize = #deserialize))])
}

/// The mirror's definition from `struct` or `enum` on.
fn mirror_body(model: &Model<'_>) -> TokenStream {
    let generics = &model.input.generics;
    let where_clause = &generics.where_clause;
    match &model.variants[..] {
        [only] if only.source.is_none() => {
            let fields = mirror_fields(only);
            match only.shape {
                Fields::Named(_) => quote!(struct __Saved #generics #where_clause #fields),
                _ => quote!(struct __Saved #generics #fields #where_clause;),
            }
        }
        variants => {
            let variants = variants.iter().filter_map(|variant| {
                let source = variant.source?;
                let attrs = serde_attrs(&source.attrs);
                let name = &source.ident;
                let fields = mirror_fields(variant);
                Some(quote!(#(#attrs)* #name #fields))
            });
            quote!(enum __Saved #generics #where_clause { #(#variants),* })
        }
    }
}

/// A variant's fields in the mirror, with their braces or parentheses.
fn mirror_fields(variant: &Variant<'_>) -> TokenStream {
    let fields = variant.fields.iter().map(|field| {
        let name = matches!(field.member, Member::Named(_))
            .then_some(&field.member)
            .into_iter();
        let attrs = serde_attrs(field.attrs);
        let ty = field.ty;
        match field.mode {
            // A stand-in keeps the other fields' numbers, and any parameter that only this field uses.
            Mode::Keep => quote!(#[serde(skip)] #(#name:)* __p::core::marker::PhantomData<#ty>),
            _ => quote!(#(#attrs)* #(#name:)* #ty),
        }
    });
    match variant.shape {
        Fields::Named(_) => quote!({ #(#fields),* }),
        Fields::Unnamed(_) => quote!((#(#fields),*)),
        Fields::Unit => TokenStream::new(),
    }
}

/// A match arm that takes a variant of the type `from` apart and builds it as `to`. `value` writes each new field.
fn convert(
    variant: &Variant<'_>,
    from: TokenStream,
    to: TokenStream,
    value: impl Fn(&Field<'_>) -> TokenStream,
) -> TokenStream {
    let pattern = variant.pattern(from, Side::This);
    let path = variant.path(to);
    let members = variant.fields.iter().map(|field| &field.member);
    let values = variant.fields.iter().map(value);
    quote!(#pattern => #path { #(#members: #values),* })
}

/// The arm that clones a variant into the mirror.
fn to_saved(variant: &Variant<'_>) -> TokenStream {
    convert(variant, quote!(Self), quote!(__Saved), |field| {
        let value = field.binding(Side::This);
        match field.mode {
            Mode::Keep => quote!(__p::core::marker::PhantomData),
            _ => quote!(__p::core::clone::Clone::clone(#value)),
        }
    })
}

/// The arm that builds a variant from the mirror. A kept field comes from the base if that is the same variant, or else
/// from `Default`. With neither, `from_saved` returns `None`.
fn from_saved(variant: &Variant<'_>) -> TokenStream {
    convert(variant, quote!(__Saved), quote!(Self), |field| {
        if field.mode != Mode::Keep {
            return field.binding(Side::This).into_token_stream();
        }
        let base = variant.pattern(quote!(Self), Side::Other);
        let value = field.binding(Side::Other);
        let probe = probe(field.ty);
        quote!(match __base {
            __p::core::option::Option::Some(#base) => __p::core::clone::Clone::clone(#value),
            _ => #probe.pick_default()?,
        })
    })
}
