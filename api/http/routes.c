#include "api/http/routes.h"

#include "api/http/pages.h"
#include "api/tfs/rest.h"

#define GET "GET"
#define POST "POST"

/* The first path that matches decides, so inference comes early. openapi.json lists the same. */
static const tern_route routes[] = {
    {POST, "/v1/models/{name}:predict", .handler = tern_tfs_rest_predict},
    {POST, "/v1/models/{name}/versions/{version}:predict", .handler = tern_tfs_rest_predict},
    {POST, "/v1/models/{name}/labels/{label}:predict", .handler = tern_tfs_rest_predict},

    {GET, "/v1/models/{name}", .handler = tern_tfs_rest_status},
    {GET, "/v1/models/{name}/versions/{version}", .handler = tern_tfs_rest_status},
    {GET, "/v1/models/{name}/labels/{label}", .handler = tern_tfs_rest_status},
    {GET, "/v1/models/{name}/metadata", .handler = tern_tfs_rest_metadata},
    {GET, "/v1/models/{name}/versions/{version}/metadata", .handler = tern_tfs_rest_metadata},
    {GET, "/v1/models/{name}/labels/{label}/metadata", .handler = tern_tfs_rest_metadata},
    {POST, "/v1/models/{name}:classify", .handler = tern_tfs_refuse_examples},
    {POST, "/v1/models/{name}/versions/{version}:classify", .handler = tern_tfs_refuse_examples},
    {POST, "/v1/models/{name}/labels/{label}:classify", .handler = tern_tfs_refuse_examples},
    {POST, "/v1/models/{name}:regress", .handler = tern_tfs_refuse_examples},
    {POST, "/v1/models/{name}/versions/{version}:regress", .handler = tern_tfs_refuse_examples},
    {POST, "/v1/models/{name}/labels/{label}:regress", .handler = tern_tfs_refuse_examples},

    {GET, "/v2/health/live", tern_page_live, TERN_GUARD_NONE, .monitoring = true},
    {GET, "/v2/health/ready", tern_page_ready, TERN_GUARD_NONE, .monitoring = true},
    {GET, "/metrics", tern_page_metrics, .monitoring = true},
};

const tern_route *tern_route_at(size_t index)
{
    return index < TERN_COUNT_OF(routes) ? &routes[index] : NULL;
}
