"""Renders the pages in templates/, which escape all that they are given."""

from pathlib import Path

from .. import files


def write(path: Path, template: str, **values: object) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    try:
        text = environment.get_template(template).render(values)
    except jinja2.UndefinedError as error:
        raise LookupError(error.message) from None
    files.write_whole(path, text + "\n", files.PAGE)
