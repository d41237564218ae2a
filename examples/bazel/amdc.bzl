"""Compiles kernels with amdc, as a multiplex persistent worker."""

def _code_objects(ctx):
    all_outputs = []
    for source in ctx.files.srcs:
        stem = source.basename.rpartition(".")[0]
        outputs = [ctx.actions.declare_file("%s/%s/%s.hsaco" % (ctx.label.name, gfx, stem)) for gfx in ctx.attr.targets]

        # One action for each source, with all targets, so that they share their stages.
        arguments = ctx.actions.args()
        arguments.add(source)
        arguments.add_joined("--target", ctx.attr.targets, join_with = ",")
        arguments.add("--out-dir", outputs[0].dirname.rpartition("/")[0])
        arguments.use_param_file("@%s", use_always = True)
        arguments.set_param_file_format("multiline")
        ctx.actions.run(
            executable = ctx.executable.amdc,
            arguments = ["bazel-worker", arguments],
            inputs = [source],
            outputs = outputs,
            mnemonic = "Amdc",
            execution_requirements = {"supports-multiplex-workers": "1", "supports-multiplex-sandboxing": "1"},
            # For --action_env=AMDC_CACHE_DIR and the like.
            use_default_shell_env = True,
        )
        all_outputs += outputs
    return [DefaultInfo(files = depset(all_outputs))]

code_objects = rule(
    implementation = _code_objects,
    attrs = {
        "amdc": attr.label(allow_single_file = True, executable = True, cfg = "exec", mandatory = True),
        "srcs": attr.label_list(allow_files = [".ll", ".bc"]),
        "targets": attr.string_list(doc = "Processors, such as gfx1030", mandatory = True),
    },
)
