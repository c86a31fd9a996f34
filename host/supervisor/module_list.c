/* The one list of modules, in the order in which their hooks are called. */
#include "host/supervisor/ask/ask.h"
#include "host/supervisor/cdp/cdp.h"
#include "host/supervisor/login/login.h"
#include "host/supervisor/network/network.h"
#include "host/supervisor/page/page.h"
#include "host/supervisor/page/template.h"
#include "host/supervisor/page/upgrade.h"
#include "host/supervisor/person/person.h"
#include "host/supervisor/rpc/methods.h"

const struct module *const modules[] = {
    &core_module,  &upgrade_module, &network_module, &ask_module,   &page_module, &template_module,
    &login_module, &person_module,  &cdp_module,     &about_module, NULL};
