#include "host/watch/service.h"

int main(void)
{
    return helper_main(&watch_service);
}
