//! Writes the methods by which history is recorded, applied and measured.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Field, Mode, Model};
use crate::patterns::{both, calls, one};
use crate::saved;

/// The game's own measure of a field that is state. Such a field is stored as clones.
fn given_size<'f>(field: &'f Field<'_>) -> Option<&'f syn::Expr> {
    field.size.as_ref().filter(|_| field.mode != Mode::Keep)
}

fn is_cloned(field: &Field<'_>) -> bool {
    field.mode == Mode::Keep || field.size.is_some()
}

/// Only a type that has several variants can become another one.
fn has_variants(model: &Model<'_>) -> bool {
    model.variants.len() > 1
}

pub fn by_field(model: &Model<'_>) -> TokenStream {
    let dropping = quote!((&&__p::Probe::<Self, ()>::new(())).pick_drop());
    let [write_change, apply_change, write_whole, read_whole] =
        [write_change, apply_change, write_whole, read_whole].map(|body| body(model));
    let changes = methods([
        quote!(if !#dropping.write_change(__kept, __other, __out) { #write_change }),
        quote!(if !#dropping.apply_change(__value, __input) { #apply_change }),
        quote!(if !#dropping.write_whole(__value, __out) { #write_whole }),
        quote! {
            match #dropping.read_whole(__input) {
                __p::core::option::Option::Some(__value) => __value,
                __p::core::option::Option::None => #read_whole,
            }
        },
    ]);
    let heap_bytes = one(model, quote!(self), |_, variant| {
        let fields = calls(variant.fields.iter(), |field, via, a, _| {
            match given_size(field) {
                Some(size) => {
                    let ty = field.ty;
                    quote!(__p::core::convert::identity::<fn(&#ty) -> usize>(#size)(#a))
                }
                None => quote!(#via.heap_bytes(#a)),
            }
        });
        quote!(0 #(+ #fields)*)
    });
    let contents = calls(model.fields(), |field, via, _, _| {
        let asset = field.adapter.is_asset().then(|| quote!(__out.asset();));
        if field.mode == Mode::Keep && saved::is_never_saved(model, field) {
            let name = saved::full_name(model, field);
            return quote!(__out.unsaved_field::<Self>(#name); #via.list_contents(__out););
        }
        match given_size(field) {
            Some(_) => quote!(#asset __out.cloned_whole(|__out| #via.list_contents(__out));),
            None => quote!(#asset #via.list_contents(__out);),
        }
    });
    quote! {
        #changes
        #[inline]
        fn heap_bytes(&self) -> usize { #heap_bytes }
        #[inline]
        fn list_contents(__out: &mut __p::Contents) {
            if __out.is_new(__p::core::any::type_name::<Self>()) { #(#contents)* }
        }
    }
}

/// For a generic plain type, whose fields are only known to be bytes.
pub fn as_bytes() -> TokenStream {
    let via = quote!(<__p::ByBits as __p::Via<Self>>);
    methods([
        quote!(#via::write_change(__kept, __other, __out)),
        quote!(#via::apply_change(__value, __input)),
        quote!(#via::write_whole(__value, __out)),
        quote!(#via::read_whole(__input)),
    ])
}

fn methods([write_change, apply_change, write_whole, read_whole]: [TokenStream; 4]) -> TokenStream {
    quote! {
        #[inline]
        fn write_change(__kept: &mut Self, __other: &Self, __out: &mut __p::ChangeWriter) where Self: 'static {
            #write_change
        }
        #[inline]
        fn apply_change(__value: &mut Self, __input: &mut __p::ChangeReader<'_>) where Self: 'static {
            #apply_change
        }
        fn write_whole(__value: &Self, __out: &mut __p::ValueWriter) where Self: 'static { #write_whole }
        fn read_whole(__input: &mut __p::ValueReader<'_>) -> Self where Self: 'static { #read_whole }
    }
}

fn write_change(model: &Model<'_>) -> TokenStream {
    let replace = quote!(__out.replace(
        __this,
        __other,
        <Self as ::hecs_rewind::Rewind>::write_whole,
        <Self as ::hecs_rewind::Rewind>::read_whole
    ));
    both(model, quote!(__kept), replace, |variant| {
        let stays = has_variants(model).then(|| quote!(__out.not_replaced();));
        let fields = calls(variant.fields.iter(), |field, via, a, b| {
            match given_size(field) {
                Some(size) => quote!(__out.clones_unless(#via.same(#a, #b), #a, #b, #size);),
                None => quote!(#via.write_change(#a, #b, __out);),
            }
        });
        quote!(#stays #(#fields)*)
    })
}

fn apply_change(model: &Model<'_>) -> TokenStream {
    let replace = has_variants(model).then(|| {
        quote! {
            if let __p::core::option::Option::Some(mut __side) = __input.side() {
                *__value = <Self as ::hecs_rewind::Rewind>::read_whole(&mut __side);
                return;
            }
        }
    });
    let fields = one(model, quote!(__value), |_, variant| {
        let fields = calls(variant.fields.iter(), |field, via, a, _| {
            match is_cloned(field) {
                true => quote!(__input.clones(#a);),
                false => quote!(#via.apply_change(#a, __input);),
            }
        });
        quote!(#(#fields)*)
    });
    quote!(#replace #fields)
}

fn write_whole(model: &Model<'_>) -> TokenStream {
    one(model, quote!(__value), |number, variant| {
        let tag = has_variants(model).then(|| quote!(__out.count(#number);));
        let fields = calls(variant.fields.iter(), |field, via, a, _| {
            match given_size(field) {
                Some(size) => quote!(__out.clone_of(#a, #size);),
                None => quote!(#via.write_whole(#a, __out);),
            }
        });
        quote!(#tag #(#fields)*)
    })
}

fn read_whole(model: &Model<'_>) -> TokenStream {
    let arms = model.variants.iter().enumerate().map(|(number, variant)| {
        let fields = calls(variant.fields.iter(), |field, via, _, _| {
            let member = &field.member;
            match is_cloned(field) {
                true => quote!(#member: __input.cloned()),
                false => quote!(#member: #via.read_whole(__input)),
            }
        });
        let path = variant.path(quote!(Self));
        quote!(#number => #path { #(#fields),* },)
    });
    let number = if has_variants(model) {
        quote!(__input.count())
    } else {
        quote!(0_usize)
    };
    quote!(match #number { #(#arms)* _ => __p::core::unreachable!() })
}
