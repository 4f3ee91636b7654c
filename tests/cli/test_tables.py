from tfpointseg.cli.tables import print_table


def test_a_piped_table_keeps_each_row_on_one_line(capsys):
    row = ["survey/" * 12 + "[red]tile.laz", "1,234,567,890", "0.123"]
    print_table(["file", "points", "mIoU"], [row])
    assert row in [line.split() for line in capsys.readouterr().out.splitlines()]
