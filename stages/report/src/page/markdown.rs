//! A job's Markdown as HTML that can run nothing and fetch nothing.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, html::push_html};

/// `embed` gives a data URL for the path of one of the job's images, if it can be shown.
pub fn render(text: &str, mut embed: impl FnMut(&str) -> Option<String>) -> Markup {
    // Its headings lie below the page's own.
    let lower = |level: HeadingLevel| {
        HeadingLevel::try_from(level as usize + 3).unwrap_or(HeadingLevel::H6)
    };
    let is_safe =
        |url: &str| ["https://", "http://", "mailto:"].iter().any(|it| url.starts_with(it));
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        |mut event| {
            match &mut event {
                Event::Html(html) | Event::InlineHtml(html) => return Event::Text(html.clone()),
                Event::Start(Tag::Heading { level, .. }) | Event::End(TagEnd::Heading(level)) => {
                    *level = lower(*level)
                }
                Event::Start(Tag::Link { dest_url, .. }) if !is_safe(dest_url) => {
                    *dest_url = "#".into()
                }
                Event::Start(Tag::Image { dest_url, .. }) => {
                    *dest_url = embed(dest_url).unwrap_or("data:,".into()).into()
                }
                _ => {}
            }
            event
        },
    );
    let mut html = String::new();
    push_html(&mut html, events);
    PreEscaped(html)
}
