//! The `where` clause of a generic type's impl.

use syn::visit::{self, Visit};
use syn::{Generics, Ident, TypePath, parse_quote};

use crate::model::{Mode, Model};

pub fn generics(model: &Model<'_>) -> Generics {
    let mut generics = model.input.generics.clone();
    if generics.params.is_empty() {
        return generics;
    }
    let parameters: Vec<Ident> = generics
        .type_params()
        .map(|parameter| parameter.ident.clone())
        .collect();
    let predicates = &mut generics.make_where_clause().predicates;
    if model.marked_plain {
        predicates.push(parse_quote!(Self: __p::Pod));
        return generics;
    }
    predicates.push(parse_quote!(Self: __p::core::clone::Clone));
    for field in model.fields() {
        let mut uses = Uses {
            parameters: &parameters,
            found: Vec::new(),
        };
        uses.visit_type(field.ty);
        let ty = field.ty;
        match field.mode {
            Mode::Auto => {
                uses.found
                    .iter()
                    .for_each(|used| predicates.push(parse_quote!(#used: ::hecs_rewind::Rewind)));
            }
            _ if uses.found.is_empty() => {}
            Mode::Serde => predicates.push(parse_quote!(__p::BySerde: __p::Via<#ty>)),
            Mode::Keep | Mode::Clone => predicates.push(parse_quote!(#ty: __p::core::clone::Clone)),
        }
    }
    generics
}

/// Finds `T` and `T::Item` wherever a value of them is held.
struct Uses<'a> {
    parameters: &'a [Ident],
    found: Vec<&'a TypePath>,
}

impl<'a> Visit<'a> for Uses<'a> {
    fn visit_type_path(&mut self, ty: &'a TypePath) {
        let segments = &ty.path.segments;
        let before = self.found.len();
        if let Some(qself) = &ty.qself {
            self.visit_type(&qself.ty);
            if self.found.drain(before..).len() > 0 {
                self.found.push(ty);
            }
        } else if segments
            .first()
            .is_some_and(|first| self.parameters.contains(&first.ident))
        {
            self.found.push(ty);
        } else if segments
            .last()
            .is_none_or(|last| last.ident != "PhantomData")
        {
            visit::visit_type_path(self, ty);
        }
    }

    fn visit_type_fn_ptr(&mut self, _: &'a syn::TypeFnPtr) {}

    fn visit_type_trait_object(&mut self, _: &'a syn::TypeTraitObject) {}
}
