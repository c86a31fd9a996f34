#include "host/cdp/service.h"

int main(void)
{
    return helper_main(&cdp_service);
}
