/* Asks the devices, in order of preference, about each node. */
#include "runtime/ops/source_ops.h"
#include "runtime/plan/stages.h"

static tern_status fail_unplaced(const tern_node *node, tern_error *err)
{
    if (node->op == &tern_op_stand_in) {
        const tern_stand_in_attrs *attrs = node->attrs;

        tern_error_set(err, "no backend runs the operator '%s'; it needs a plug-in", attrs->name);
    } else {
        tern_error_set(err, "no backend in the list runs it (%s); ref runs everything",
                       node->declined);
    }
    tern_node_blame(node, err);
    return TERN_UNSUPPORTED;
}

static tern_status place_node(tern_plan *plan, tern_node *node, tern_error *err)
{
    const tern_planner *planner = plan->planner;

    for (int i = 0; i < planner->n_devices; i++) {
        tern_device *device = planner->devices[i];
        tern_error why_not;

        why_not.text[0] = '\0';
        if (device->backend->supports(device, node, &why_not)) {
            node->device = device;
            return TERN_OK;
        }
        node->declined = tern_region_format(&plan->trace.graph->region, "%s%s%s: %s",
                                            node->declined ? node->declined : "",
                                            node->declined ? "; " : "", device->backend->name,
                                            why_not.text[0] ? why_not.text : "no kernel for it");
        if (!node->declined)
            return tern_no_memory(err);
    }
    return fail_unplaced(node, err);
}

tern_status tern_plan_place(tern_plan *plan, tern_error *err)
{
    for (tern_node *node = plan->trace.graph->first; node; node = node->next)
        TERN_TRY(place_node(plan, node, err));
    return TERN_OK;
}
