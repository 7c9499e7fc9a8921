-- A dense layer with tanh, by table.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.layer_pkg.all;

entity layer_tanh is
  generic (
    NUMOFX, NUMOFN : positive;
    BASE           : natural;
    INDEX_SHIFT    : positive;
    TABLE          : word_array
  );
  port (
    clk      : in  std_logic;
    load     : in  load_port;
    link_in  : in  layer_link;
    link_out : out layer_link := ('0', (others => (others => '0')))
  );
end entity layer_tanh;

architecture rtl of layer_tanh is
begin
  neurons : entity work.neuron_bank
    generic map (NUMOFX => NUMOFX, NUMOFN => NUMOFN, BASE => BASE, SHIFT => INDEX_SHIFT,
                 LEAST => -TABLE'length / 2, MOST => TABLE'length / 2 - 1, TABLE => TABLE)
    port map (clk => clk, load => load, link_in => link_in, link_out => link_out);
end architecture rtl;
