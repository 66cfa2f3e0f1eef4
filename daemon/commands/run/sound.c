/* tern run MODEL FILE.wav: runs a model that takes a waveform. */
#include "api/tasks/sound.h"
#include "daemon/commands/inputs.h"
#include "daemon/commands/run/outputs.h"
#include "daemon/commands/run/report.h"
#include "daemon/commands/run/task.h"

typedef struct {
    tern_request request; /* First, so that it leads back here. */
    tern_sound_task task;
    const tern_subject *subject;
    const tern_run_arguments *arguments;
} sound_run;

static tern_status print_answer(tern_request *request, tern_error *err)
{
    const sound_run *run = (sound_run *)request;
    const tern_run_flags *flags = run->arguments->flags;
    const tern_run_report report = {.subject = run->subject, .shows_outputs = true};

    if (run->task.findings.has_labels || flags->top || flags->min_score)
        return tern_run_task_show(run->subject, run->arguments, &run->task.findings, err);
    if (flags->json)
        return tern_run_print_json(&report, err);
    tern_run_print(&report);
    return TERN_OK;
}

static tern_status run(tern_subject *subject, const tern_run_arguments *arguments, tern_error *err)
{
    const char *path = arguments->inputs[0];
    sound_run self = {.subject = subject, .arguments = arguments};
    tern_blob *file = NULL;

    self.request = (tern_request){
        .task = TERN_TASK_SOUND,
        .details = &self.task,
        .signature = subject->loaded.servable.signatures,
        .outputs = subject->outputs,
        .encode = print_answer,
    };
    if (subject->served != self.request.signature)
        return tern_fail(err, TERN_INVALID, "only the default signature takes sound");
    TERN_TRY(tern_run_task_select(arguments->flags, &self.task.selection, err));

    tern_status status = tern_blob_read_file(path, TERN_MAX_RECORDING_BYTES, &file, err);
    if (status == TERN_OK) {
        self.task.file = (tern_span){file->data, file->bytes};
        status = tern_run_task_send(subject, &self.request, err);
    }
    tern_blob_release(file);
    if (status != TERN_OK)
        return tern_wrap(err, status, "%s", path);
    subject->input_paths[0] = path;
    return tern_run_write_outputs(subject, arguments->flags->output_dir, err);
}

/* A model that takes no sound then says so. */
static bool suits(const tern_subject *subject, const tern_run_arguments *arguments)
{
    const bool takes_sound = tern_servable_does(&subject->loaded.servable, TERN_TASK_SOUND);

    return arguments->n_texts == 0 && arguments->n_inputs == 1 &&
           tern_is_sound_file(arguments->inputs[0], takes_sound);
}

const tern_run_task tern_run_sound = {
    .shared_flags = "output-dir,top,min-score,json",
    .suits = suits,
    .run = run,
};
