#!/usr/bin/env python3
"""Home Assistant's own core and API, with only the integrations that its configuration.yaml names.

Usage: home_assistant_server.py FOLDER

`hass` itself would add analytics, the front end and more, whatever the configuration says. The first start writes a
long-lived token of a user who is no administrator to FOLDER/token.
"""

import asyncio
import logging
import signal
import sys
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any


def part(name: str) -> Any:
    """It needs a newer Python than the type checker's."""
    return import_module(f"homeassistant.{name}")


async def write_token(hass: Any, file: Path) -> None:
    await hass.auth.async_create_user("Owner")
    user = await hass.auth.async_create_user("Rockpool", group_ids=["system-users"])
    refresh = await hass.auth.async_create_refresh_token(
        user,
        client_name="Rockpool",
        token_type=part("auth.models").TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
        access_token_expiration=timedelta(days=1),
    )
    file.write_text(hass.auth.async_create_access_token(refresh))


async def serve(folder: Path, bootstrap: Any) -> None:
    hass = part("core").HomeAssistant(str(folder))
    part("loader").async_setup(hass)
    hass.config.skip_pip = True
    config = await part("config").async_hass_config_yaml(hass)
    if not await bootstrap.async_from_config_dict(config, hass):
        sys.exit("Home Assistant refused its configuration")
    if not (folder / "token").exists():
        await write_token(hass, folder / "token")
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    await hass.async_start()
    print("running with", *sorted(hass.config.components), flush=True)
    await stopping.wait()
    await hass.async_stop()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    logging.basicConfig(level=logging.WARNING)
    bootstrap = part("bootstrap")
    bootstrap.DEFAULT_INTEGRATIONS.clear()
    asyncio.run(serve(Path(sys.argv[1]), bootstrap))


if __name__ == "__main__":
    main()
