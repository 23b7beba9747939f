//! A plot as pixels, with a font of its own.

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{FontdbResolver, Options, Resolvers, Tree, fontdb};

use super::figure::Plot;

const ZOOM: f32 = 1.5;

static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    for font in [dejavu::sans::regular(), dejavu::sans::bold()] {
        fonts.load_font_source(fontdb::Source::Binary(Arc::new(font)));
    }
    Arc::new(fonts)
});

pub fn png(plot: &Plot) -> Vec<u8> {
    let font = FontdbResolver::new(|| FONTS.clone());
    let tree = Tree::from_str(
        &plot.svg,
        &Options::default(),
        &Resolvers { font: &font, ..Resolvers::default() },
    )
    .expect("plots are valid SVG");
    let size = tree.size().to_int_size().scale_by(ZOOM).expect("plots have a size");
    let mut pixels = Pixmap::new(size.width(), size.height()).expect("plots have a size");
    resvg::render(&tree, Transform::from_scale(ZOOM, ZOOM), &mut pixels.as_mut());
    pixels.encode_png().expect("memory takes any write")
}
