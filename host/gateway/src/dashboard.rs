//! The dashboard's files. They hold no data, so they are open to all; the page brings a token to `/api`.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_DNS_PREFETCH_CONTROL, X_FRAME_OPTIONS,
};
use axum::routing::get;

/// Only these files run, they talk only to the gateway, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($kind:literal: $($name:literal)*;)*) => {
        &[
            ("/", "text/html; charset=utf-8", include_str!("../dashboard/index.html")),
            $($((concat!("/dashboard/", $name), $kind, include_str!(concat!("../dashboard/", $name))),)*)*
        ]
    };
}

/// Each is a path, a content type and the content.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "logo.svg";
    "text/css; charset=utf-8": "base.css" "pages.css" "shell.css";
    "text/javascript; charset=utf-8":
        "api.js" "app.js" "chart.js" "diff.js" "dom.js" "files.js" "filters.js" "format.js" "icons.js" "live.js"
        "markdown.js" "pairing.js" "shell.js" "theme.js" "tray.js" "ui.js"
        "pages/approvals.js" "pages/chat.js" "pages/checkpoints.js" "pages/config.js" "pages/cost.js" "pages/groups.js"
        "pages/memory.js" "pages/messages.js" "pages/procedures.js" "pages/receipts.js" "pages/tasks.js"
        "pages/devices.js";
};

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, content)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (X_FRAME_OPTIONS, "DENY"),
            (REFERRER_POLICY, "no-referrer"),
            // A browser would look up the host of each link, whose name the agent chose.
            (X_DNS_PREFETCH_CONTROL, "off"),
            // After an upgrade, no old module may meet a new one.
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || std::future::ready((headers.clone(), content))))
    })
}
