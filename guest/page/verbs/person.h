#pragma once

#include "guest/page/verbs/verb.h"

/* Before any verb, once the browser is ready: sees to model/privacy.h. */
enum page_status person_prepare_verb(const struct page_request *request, const struct verb *verb);
