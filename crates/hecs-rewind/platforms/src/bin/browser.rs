//! Serves the wasm build on loopback, opens it in headless Chromium, and compares what the page reports.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use tiny_http::{Header, Response, Server};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PAGE: &str = r#"<!doctype html><script type="module">
import init, { before_reload, after_reload } from "./game.js";
const report = text => fetch("/report", { method: "POST", body: text });
onerror = report;
try {
    await init();
    if (sessionStorage.saved) {
        await report(await after_reload());
    } else {
        await before_reload();
        sessionStorage.saved = true;
        location.reload();
    }
} catch (error) {
    await report(String(error));
}
</script>"#;

fn serve_until_report(server: &Server, site: &std::path::Path) -> Outcome<String> {
    loop {
        let mut request = server
            .recv_timeout(Duration::from_secs(120))?
            .ok_or("the page never reported")?;
        let (kind, body) = match request.url() {
            "/report" => return Ok(std::io::read_to_string(request.as_reader())?),
            "/game.js" => ("text/javascript", std::fs::read(site.join("game.js"))?),
            "/game_bg.wasm" => (
                "application/wasm",
                std::fs::read(site.join("game_bg.wasm"))?,
            ),
            _ => ("text/html", PAGE.into()),
        };
        let kind = Header::from_bytes("Content-Type", kind).expect("the header is ASCII");
        _ = request.respond(Response::from_data(body).with_header(kind));
    }
}

fn main() -> Outcome<()> {
    let wasm = std::env::args_os()
        .nth(1)
        .ok_or("give the path of the wasm build")?;
    let (site, profile) = (tempfile::tempdir()?, tempfile::tempdir()?);
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .out_name("game")
        .web(true)?
        .omit_default_module_path(false)
        .generate(site.path())?;
    let server = Server::http("127.0.0.1:0")?;

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    // Chromium refuses to start its sandbox as root.
    chromium.args((profile.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
    let mut chromium = chromium
        .arg(format!("http://{}/", server.server_addr()))
        .stderr(Stdio::null())
        .spawn()?;
    let reported = serve_until_report(&server, site.path());
    chromium.kill()?;
    chromium.wait()?;

    let (native, reported) = (platforms::Game::first_visit()?.fingerprint()?, reported?);
    println!("native:\n{native}\nbrowser, from IndexedDB and from localStorage:\n{reported}");
    if reported.lines().eq([&native; 2]) {
        Ok(())
    } else {
        Err("the browser's checksums or saves differ".into())
    }
}
