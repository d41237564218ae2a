//! The daemon's life: starting, racing, stopping, being killed.

mod common;

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use amdc_client::{Client, DiagnosticKind, Error, Home, Job};
use common::*;

fn build(sandbox: &Sandbox, flags: &str) -> std::process::Command {
    let mut command = sandbox.command(&format!("compile --target gfx1030,gfx1100 {flags}"));
    command.args(examples());
    command
}

#[test]
fn sixty_four_racing_clients_get_one_daemon_which_runs_each_query_once() {
    let alone = Sandbox::new();
    succeed(&mut build(&alone, "--out-dir out"));
    succeed(&mut build(&alone, "--out-dir uncached --no-cache"));

    let sandbox = Sandbox::new();
    let start = |number| build(&sandbox, &format!("--out-dir out{number}")).stderr(Stdio::piped()).spawn().unwrap();
    for (number, client) in (0..64).map(start).collect::<Vec<_>>().into_iter().enumerate() {
        let output = client.wait_with_output().unwrap();
        assert!(output.status.success() && !text(&output.stderr).contains("warning"), "{}", text(&output.stderr));
        assert!(sandbox.tree(&format!("out{number}")) == alone.tree("uncached"));
    }
    assert_eq!(text(&sandbox.read("cache/daemon/log")).matches("serving").count(), 1);
    assert_eq!(computed(&sandbox.json("daemon status")), computed(&alone.json("daemon status")));
}

#[test]
fn start_status_and_stop() {
    let sandbox = Sandbox::new();
    sandbox.amdc("daemon stop");
    assert_eq!(sandbox.attempt("daemon status").status.code(), Some(3));
    sandbox.amdc("daemon start");
    let process = sandbox.json("daemon status")["process_id"].clone();
    sandbox.amdc("daemon start");
    assert_eq!(sandbox.json("daemon status")["process_id"], process);
    assert!(text(&sandbox.attempt("daemon run").stderr).contains("already running"));
    for private in ["cache/daemon", "cache/daemon/socket"] {
        assert_eq!(sandbox.path(private).metadata().unwrap().permissions().mode() & 0o077, 0, "{private}");
    }
    sandbox.amdc("daemon stop");
    assert_eq!(sandbox.attempt("daemon status").status.code(), Some(3));
}

#[test]
fn the_daemon_keeps_none_of_its_callers_pipes() {
    // `cat` ends only when every writer of the pipe has gone, descriptor 7 included.
    let sandbox = Sandbox::new();
    succeed(sandbox.tool("sh", "-c").args(["\"$0\" daemon start 7>&1 | timeout 60 cat", AMDC]));
    sandbox.amdc("daemon status");
}

#[test]
fn the_cache_path_may_be_longer_than_a_socket_name() {
    let mut sandbox = Sandbox::new();
    sandbox.cache = sandbox.path(&"long name é ".repeat(15)).join("cache");
    succeed(&mut build(&sandbox, "--out-dir out"));
    assert_eq!(computed(&sandbox.json("daemon status"))["link"], 8);
}

#[test]
fn a_killed_daemon_is_replaced_and_the_bytes_stay_right() {
    let sandbox = Sandbox::new();
    succeed(&mut build(&sandbox, "--out-dir uncached --no-cache"));
    for round in 0..5 {
        sandbox.amdc("cache clear");
        let process = sandbox.json("daemon status")["process_id"].to_string();
        let mut client = build(&sandbox, &format!("--out-dir out{round}")).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(12 * round));
        succeed(sandbox.tool("sh", "-c").arg(format!("kill -9 {process}")));
        assert!(client.wait().unwrap().success());
        succeed(&mut build(&sandbox, "--out-dir again"));
        assert!(
            sandbox.tree(&format!("out{round}")) == sandbox.tree("uncached")
                && sandbox.tree("again") == sandbox.tree("uncached")
        );
    }
}

#[test]
fn an_idle_daemon_exits() {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("daemon start").env("AMDC_IDLE_TIMEOUT", "1"));
    wait_until("it stops", || text(&sandbox.read("cache/daemon/log")).contains("stopped"));
    assert_eq!(sandbox.attempt("daemon status").status.code(), Some(3));
}

#[test]
fn a_daemon_exits_when_its_directory_is_deleted() {
    let sandbox = Sandbox::new();
    let mut daemon = sandbox.command("daemon run").stderr(Stdio::null()).spawn().unwrap();
    wait_until("it serves", || sandbox.attempt("daemon status").status.success());
    std::fs::remove_dir_all(sandbox.cache.join("daemon")).unwrap();
    assert!(daemon.wait().unwrap().success());
}

#[test]
fn without_a_daemon_the_client_compiles_itself_and_says_why() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.cache.join("store-v2")).unwrap();
    let output = build(&sandbox, "--out-dir out").output().unwrap();
    assert!(output.status.success());
    assert!(text(&output.stderr).contains("has format 2, from a newer amdc"), "{}", text(&output.stderr));
    assert_eq!(sandbox.tree("out").len(), 8);

    let output = sandbox.command("daemon start").env("AMDC_CACHE_SIZE", "lots").output().unwrap();
    assert!(text(&output.stderr).contains("the cache size `lots`"), "{}", text(&output.stderr));
}

#[test]
fn a_named_server_is_used_and_never_started() {
    let (server, sandbox) = (Sandbox::new(), Sandbox::new());
    let address = format!("unix:{}", Home::new(&server.cache).socket().display());
    assert_eq!(build(&sandbox, "--out-dir out").env("AMDC_SERVER", &address).output().unwrap().status.code(), Some(3));
    server.amdc("daemon start");
    succeed(build(&sandbox, "--out-dir out").env("AMDC_SERVER", &address));
    assert_eq!(computed(&server.json("daemon status"))["link"], 8);
    assert!(!sandbox.cache.exists());
}

#[test]
fn cache_check_finds_and_removes_damage() {
    let sandbox = Sandbox::new();
    succeed(&mut build(&sandbox, "--out-dir out"));
    assert!(sandbox.amdc("cache check").contains("none damaged"));
    let mut pack = sandbox.read("cache/store-v1/generation-1/pack");
    pack[100] ^= 1;
    sandbox.write("cache/store-v1/generation-1/pack", pack);
    assert!(text(&sandbox.attempt("cache check").stderr).contains("1 of "));
    assert!(sandbox.amdc("cache check").contains("none damaged"));
}

#[test]
fn the_client_library_compiles_a_batch() {
    let sandbox = Sandbox::new();
    let home = Home::new(&sandbox.cache);
    assert!(matches!(Client::connect(&home), Err(Error::NotRunning)));
    let mut client = Client::connect_or_start(&home, AMDC.as_ref()).unwrap();
    let jobs = [Job::file(example("saxpy.ll")).targets(["rdna3"]), Job::memory("define").targets(["gfx1030"])];
    let mut responses: Vec<_> = client.compile(&jobs).map(Result::unwrap).collect();
    responses.sort_by_key(|(index, _)| *index);
    let targets: Vec<_> = responses[0].1.outputs.iter().map(|output| output.target.as_str()).collect();
    assert_eq!(targets, ["gfx1100", "gfx1101", "gfx1102", "gfx1103"]);
    assert_eq!(responses[1].1.diagnostics[0].kind(), DiagnosticKind::Invalid);

    let misspelt = [Job::memory("").targets(["gfx103"])];
    assert!(matches!(client.compile(&misspelt).collect::<Vec<_>>()[..], [Err(Error::InvalidRequest(_))]));
    let mut client = client.require_compiler("another build");
    assert!(matches!(client.compile(&jobs).collect::<Vec<_>>()[..], [Err(Error::OtherCompiler)]));
}

#[test]
fn two_builds_live_side_by_side_and_each_keeps_its_results() {
    let sandbox = Sandbox::new();
    sandbox.amdc("daemon start");
    let identity = sandbox.json("daemon status")["compiler"].as_str().unwrap().to_owned();
    // The other build is this one with another identity.
    let edit = format!("sed s/{identity}/{}/g \"$0\" >other && chmod +x other", "0".repeat(64));
    succeed(sandbox.tool("sh", "-c").args([&edit, AMDC]).env("LC_ALL", "C"));
    let programs = [AMDC.into(), sandbox.path("other")];
    let json = |program, line: &str| -> serde_json::Value {
        serde_json::from_str(&succeed(sandbox.tool(program, line).arg("--json"))).unwrap()
    };
    sandbox.write("k.ll", kernel("k", "", "%y = add i32 %x, 1"));
    let computes = |program| !computed(&json(program, "compile k.ll --target gfx1030")).is_empty();
    let processes = || programs.each_ref().map(|program| json(program, "daemon status")["process_id"].clone());
    assert!(programs.iter().all(computes));
    let before = processes();
    assert!(!programs.iter().any(computes) && before[0] != before[1] && processes() == before);

    // The other build now comes first.
    sandbox.amdc("daemon stop");
    assert!(programs.iter().all(|program| !sandbox.tool(program, "daemon status").output().unwrap().status.success()));
    assert!(!programs.iter().rev().any(computes));

    // Without a first daemon, `daemon start` still makes the documented socket work.
    let home = Home::new(&sandbox.cache);
    Client::connect(&home).unwrap().shut_down().unwrap();
    wait_until("this build answers there", || {
        sandbox.amdc("daemon start");
        Client::connect(&home).and_then(|mut client| client.status()).is_ok_and(|status| status.compiler == identity)
    });
}

#[test]
fn a_frozen_daemon_is_named_and_done_without() {
    let sandbox = Sandbox::new();
    sandbox.amdc("daemon start");
    let process = sandbox.json("daemon status")["process_id"].to_string();
    let signal = |name: &str| succeed(sandbox.tool("sh", "-c").arg(format!("kill -{name} {process}")));
    signal("STOP");
    let commands = [build(&sandbox, "--out-dir out"), sandbox.command("daemon status"), sandbox.command("daemon stop")];
    let clients = commands.map(|mut command| command.stderr(Stdio::piped()).spawn().unwrap());
    let outputs = clients.map(|client| client.wait_with_output().unwrap());
    signal("CONT");
    assert_eq!(outputs.each_ref().map(|output| output.status.code()), [0, 3, 3].map(Some));
    assert!(outputs.iter().all(|output| text(&output.stderr).contains("does not answer")));
    assert_eq!(sandbox.tree("out").len(), 8);
}

#[test]
fn the_program_is_position_independent() {
    const ET_DYN: [u8; 2] = [3, 0];
    assert_eq!(std::fs::read(AMDC).unwrap()[16..18], ET_DYN);
}

#[test]
fn a_batch_stops_asking_by_digest_while_the_cache_is_cold() {
    let sandbox = Sandbox::new();
    sandbox.amdc("daemon start");
    let mut client = Client::connect(&Home::new(&sandbox.cache)).unwrap();
    // For each file, how often it was read, and its output.
    let mut compile = |factors: Vec<u32>| {
        let job = |factor: &u32| {
            sandbox.write(&format!("{factor}.ll"), scaled("k", *factor));
            Job::file(sandbox.path(&format!("{factor}.ll"))).targets(["gfx1030"])
        };
        let jobs = Vec::from_iter(factors.iter().map(job));
        let mut responses: Vec<_> = client.compile(&jobs).map(Result::unwrap).collect();
        responses.sort_by_key(|(index, _)| *index);
        assert!(responses.iter().map(|(index, _)| *index).eq(0..jobs.len()));
        let outputs = responses.into_iter().map(|(_, mut response)| response.outputs.remove(0).content);
        (Vec::from_iter(jobs.iter().map(|job| job.files_read().len())), Vec::from_iter(outputs))
    };
    let (readings, cold) = compile((100..140).collect());
    assert_eq!((&readings[..4], &readings[8..]), (&[2; 4][..], &[1; 32][..]));
    assert_eq!(compile((100..140).collect()), (vec![1; 40], cold.clone()));
    let (_, mixed) = compile((200..210).chain(100..140).chain(210..220).collect());
    assert!(mixed[10..50] == cold);
    sandbox.amdc("compile 219.ll --target gfx1030 --no-cache -o alone");
    assert!(mixed[59] == sandbox.read("alone"));
}
