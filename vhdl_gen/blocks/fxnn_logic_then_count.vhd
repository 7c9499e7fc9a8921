-- Logic and then a count, with no memory between them.
-- After the logic's five columns come the count's unknown or in_bag, and its value or label.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_rule_pkg.all;

entity fxnn_logic_then_count is
  generic (
    LANES : positive;
    START : unsigned(63 downto 0) := (others => '0')  -- Where each counter starts
  );
  port (
    clk           : in  std_logic;
    rst           : in  std_logic;
    setting       : in  setting_type;
    count_setting : in  setting_type;
    in_valid      : in  std_logic;
    in_ready      : out std_logic;
    in_data       : in  std_logic_vector(7 * 32 * LANES - 1 downto 0);
    in_keep       : in  std_logic_vector(LANES - 1 downto 0);  -- The lanes that hold an element
    in_last       : in  std_logic;
    out_valid     : out std_logic;
    out_ready     : in  std_logic;
    out_data      : out std_logic_vector(4 * 64 - 1 downto 0)
  );
end entity fxnn_logic_then_count;

architecture rtl of fxnn_logic_then_count is
  constant COLUMN      : positive := 32 * LANES;
  constant EXTRA_WIDTH : positive := setting_type'length + 2 * COLUMN;  -- The count's setting, and its two columns

  signal flags_valid, flags_ready, last : std_logic;
  signal flags_data                     : std_logic_vector(3 * COLUMN - 1 downto 0);
  signal keep                           : std_logic_vector(LANES - 1 downto 0);
  signal waiting, extra                 : std_logic_vector(EXTRA_WIDTH - 1 downto 0) := (others => '0');
  signal chosen                         : std_logic_vector(2 * COLUMN - 1 downto 0);
  signal columns                        : std_logic_vector(4 * COLUMN - 1 downto 0);
begin
  waiting <= count_setting & in_data(7 * COLUMN - 1 downto 5 * COLUMN);

  first : entity work.fxnn_rule_logic
    generic map (
      LANES       => LANES,
      EXTRA_WIDTH => EXTRA_WIDTH
    )
    port map (
      clk       => clk,
      rst       => rst,
      setting   => setting,
      in_valid  => in_valid,
      in_ready  => in_ready,
      in_data   => in_data(5 * COLUMN - 1 downto 0),
      in_keep   => in_keep,
      in_last   => in_last,
      in_extra  => waiting,
      out_valid => flags_valid,
      out_ready => flags_ready,
      out_data  => flags_data,
      out_keep  => keep,
      out_last  => last,
      out_extra => extra
    );

  -- The first two uses count negative and positive, and the others covered and in_bag.
  chosen  <= flags_data(2 * COLUMN - 1 downto COLUMN) & flags_data(3 * COLUMN - 1 downto 2 * COLUMN)
             when extra(extra'high downto extra'high - 1) = "00" else
             extra(COLUMN - 1 downto 0) & flags_data(COLUMN - 1 downto 0);
  columns <= extra(2 * COLUMN - 1 downto 0) & chosen;

  second : entity work.fxnn_count_conditional
    generic map (
      LANES => LANES,
      START => START
    )
    port map (
      clk       => clk,
      rst       => rst,
      setting   => extra(extra'high downto 2 * COLUMN),
      in_valid  => flags_valid,
      in_ready  => flags_ready,
      in_data   => columns,
      in_keep   => keep,
      in_last   => last,
      out_valid => out_valid,
      out_ready => out_ready,
      out_data  => out_data
    );
end architecture rtl;
