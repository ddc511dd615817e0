"""Shows pictures in a window, in real time."""

import os
from typing import Any

from taugym.core.arrays import ByteArray


class Window:
    def __init__(self, fps: int) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would no longer end us
        import pygame

        pygame.display.init()
        self.visible = pygame.display.get_driver() not in ("offscreen", "dummy")
        self.dismissed = False
        self._pygame, self._fps, self._clock = pygame, fps, pygame.time.Clock()
        self._window: Any = None

    def show(self, picture: ByteArray) -> None:
        """Show a frame once it is due. After the user closes the window, this does nothing."""
        if self.dismissed:
            return
        pygame = self._pygame
        if self._window is None:
            self._window = pygame.Window("taugym", picture.shape[1::-1])
        self._window.get_surface().blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)))
        self._window.flip()
        self._clock.tick(self._fps)
        if any(event.type == pygame.WINDOWCLOSE for event in pygame.event.get()):
            self.close()

    def close(self) -> None:
        self.dismissed = True
        if self._window is not None:
            self._window.destroy()
            self._window = None
