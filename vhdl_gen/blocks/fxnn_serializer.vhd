-- Sends each beat as PARTS narrower ones, the lowest first.
-- After every TOTAL of those, the rest of the wide beat is dropped.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_serializer is
  generic (
    PARTS : positive;
    TOTAL : positive;
    WIDTH : positive
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(PARTS * WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_serializer;

architecture rtl of fxnn_serializer is
  signal held  : unsigned(PARTS * WIDTH - 1 downto 0);
  signal part  : natural range 0 to PARTS - 1 := 0;
  signal sent  : natural range 0 to TOTAL - 1 := 0;
  signal valid : std_logic                    := '0';
  signal ready : std_logic;
begin
  ready     <= not valid or (out_ready and to_logic(part = PARTS - 1 or (TOTAL mod PARTS > 0 and sent = TOTAL - 1)));
  in_ready  <= ready;
  out_valid <= valid;
  out_data  <= std_logic_vector(held(WIDTH - 1 downto 0));

  send : process (clk)
  begin
    if rising_edge(clk) then
      if valid = '1' and out_ready = '1' then
        held <= shift_right(held, WIDTH);
        part <= next_count(part, PARTS);
        sent <= next_count(sent, TOTAL);
      end if;
      if ready = '1' then
        valid <= in_valid;
        part  <= 0;
        if in_valid = '1' then
          held <= unsigned(in_data);
        end if;
      end if;
      if rst = '1' then
        valid <= '0';
        sent  <= 0;
      end if;
    end if;
  end process send;
end architecture rtl;
